"""Entries of a call log."""


def call(statement, *arguments, **keywords):
    result, _, function = statement.rpartition(" = ")
    given = {"arguments": list(arguments), "keywords": keywords}
    return {"kind": "call", "function": function, "result": result, **given}


def start(**keywords):
    return call("llm = tensorrt_llm.LLM", **keywords) | {"start": True}


def request(name, prompt, **options):
    params = {"new": "tensorrt_llm.SamplingParams", "keywords": options}
    return call(f"{name} = llm.generate_async", prompt, params)


def answer(name, **output):
    return {"kind": "answer", "to": name, "outputs": [{"index": 0, **output}]}


def error(name, message):
    return {"kind": "answer", "to": name, "error": "RequestError", "message": message}
