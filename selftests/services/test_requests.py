import json

import pytest

from trtllm_gate.services.request_file import read_requests
from trtllm_gate.services.traffic import MOST_GROUPS, read_traffic
from trtllm_gate.util.errors import InputError

SECRET = "my diagnosis \u2028 café"
CHAT = {"model": "m", "messages": [{"role": "user", "content": SECRET}], "n": 2}
TEXT = {"prompt": SECRET, "presence_penalty": 0, "response_format": {"type": "json_object"}}
A, B = (json.dumps(body, ensure_ascii=False) for body in (CHAT, TEXT))
IN_A_BATCH = [
    json.dumps({"custom_id": "a", "method": "POST", "url": f"/v1/{path}", "body": body})
    for path, body in (("chat/completions", CHAT), ("completions", TEXT))
]
AS_SAVED = {
    "lines": (f"{A}\n{B}\n", [1, 2]),
    "windows": (f"\ufeff{A}\r\n\r\n{B}", [1, 3]),
    "joined-files": (f"\n{A}\n\ufeff{B}\n\n", [2, 3]),
    "array": (f"[{A}, {B}]", [1, 1]),
    "array-by-line": (f"[\n{A},\n{B}\n]\n", [2, 3]),
    "indented": (json.dumps([CHAT, TEXT], indent=1), [2, 12]),
    "from-jq": ("\n".join(json.dumps(body, indent=1) for body in (CHAT, TEXT)), [1, 11]),
    "batch": ("\n".join(IN_A_BATCH), [1, 2]),
}


def saved(folder, text):
    (folder / "requests").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "requests"


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_it_is_saved(tmp_path, form):
    text, lines = AS_SAVED[form]
    requests = list(read_requests(saved(tmp_path, text)))
    assert [(it.line, it.body) for it in requests] == list(zip(lines, [CHAT, TEXT], strict=True))
    assert [it.features - {"sampling", "max_tokens=absent"} for it in requests] == [
        {"chat", "n"},
        {"completions", "presence_penalty=off", "response_format", "response_format=json_object"},
    ]
    assert "diagnosis" not in repr(requests)


BAD = {
    "cut": (f"{A}\n{B[:20]}\n{A}", "line 2, column 12: not JSON"),
    "cut-first": (f"{B[:20]}\n{A}", "line 1, column 21: not JSON"),
    "python": (f"{A}\n\n{TEXT!r}", "line 3, column 2: not JSON"),
    "text": (f'{A}\n"{SECRET}"', "line 2: a request must be a JSON object"),
    "answer": (json.dumps({"choices": [SECRET]}), "line 1: the request has no messages or prompt"),
    "embeddings": (IN_A_BATCH[1].replace("completions", "embeddings"), "line 1: its url is none"),
    "latin-1": (b"\n" + A.encode("latin-1", "replace"), "line 2: this is not UTF-8"),
    "utf-16": (A.encode("utf-16"), "line 1: this is not UTF-8"),
    "open-array": (f"[\n{A},\n{B}", "line 3: the array is never closed"),
    "deep": ('{"prompt": ' + "[" * 200_000, "line 1: too deeply nested"),
    "empty": ("\n[]\n", "holds no request"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_line_is_named_and_not_quoted(tmp_path, case):
    text, complaint = BAD[case]
    with pytest.raises(InputError, match=complaint) as raised:
        list(read_requests(saved(tmp_path, text)))
    assert "diagnosis" not in str(raised.value)


def test_the_sample_has_the_first_the_longest_and_the_extremes(tmp_path):
    bodies = [{"prompt": "ab", "seed": 5} for _ in range(1000)]
    bodies[100]["seed"], bodies[200]["seed"], bodies[300]["prompt"] = -1, 9, "a longer one"
    bodies[400]["echo"] = True
    traffic = read_traffic(saved(tmp_path, "\n".join(map(json.dumps, bodies))))
    assert [request.line for request in traffic.sample] == [1, 101, 201, 301, 401]
    assert (traffic.count, len(traffic.groups), traffic.first_using("echo").line) == (1000, 2, 401)


def test_with_many_groups_the_sample_stays_small_and_uses_everything(tmp_path):
    bodies = [{"prompt": ""} | {f"f{i}": "x" for i in range(8) if n >> i & 1} for n in range(256)]
    traffic = read_traffic(saved(tmp_path, json.dumps([*bodies, {"prompt": "", "rare": "x"}])))
    assert len(traffic.sample) == MOST_GROUPS
    assert frozenset().union(*(it.features for it in traffic.sample)) == traffic.features
