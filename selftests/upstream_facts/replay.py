"""Plays a recorded case on `trtllm`, which is upstream's `bindings.executor` or the simulator's."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trtllm_gate.testkit.clients import kv_events
from trtllm_gate.testkit.clients.exchange import generate
from trtllm_gate.testkit.clients.kv_events import Created, Removed, Stored, Updated
from trtllm_gate.util.tomlfile import read_toml

CACHE = {"max_tokens": 1024}  # unless a case says otherwise


def facts(name):
    return read_toml(Path(__file__).parent / name)


@contextmanager
def running(trtllm, engine, config=None, cache=None):
    keywords = dict(config or {})
    if policy := keywords.pop("policy", None):
        policy = getattr(trtllm.CapacitySchedulerPolicy, policy)
        keywords["scheduler_config"] = trtllm.SchedulerConfig(policy)
    keywords["kv_cache_config"] = trtllm.KvCacheConfig(**CACHE | (cache or {}))
    executor = trtllm.Executor(
        model_path=engine,
        model_type=trtllm.ModelType.DECODER_ONLY,
        executor_config=trtllm.ExecutorConfig(**keywords),
    )
    try:
        yield executor
    finally:
        executor.shutdown()


def tokens_of(text):
    """Consecutive ids are written as a range: "7-9 1" is 7, 8, 9, 1."""
    ranges = [part.split("-") for part in text.split()]
    return [token for ends in ranges for token in range(int(ends[0]), int(ends[-1]) + 1)]


def request_of(trtllm, case):
    return trtllm.Request(
        tokens_of(case["prompt"]),
        max_tokens=case["max_tokens"],
        sampling_config=trtllm.SamplingConfig(**case.get("sampling", {})),
        output_config=trtllm.OutputConfig(exclude_input_from_output=True, **case.get("output", {})),
        **case.get("options", {}),
    )


def play(trtllm, engine, stream):
    """Each batch is sent whole, once the one before has ended. Gives sequences, steps, events."""
    sequences, steps = [], []
    with running(trtllm, engine, stream.get("config"), stream["cache"]) as executor:
        for batch in stream["batches"]:
            replies, taken = generate(executor, [request_of(trtllm, case) for case in batch])
            steps.append(taken)
            for case, reply in zip(batch, replies, strict=True):
                assert not reply.error, reply.error
                sequences += [tokens_of(case["prompt"]) + output.tokens for output in reply.outputs]
        manager, events = executor.get_kv_cache_event_manager(), []
        while part := manager.get_latest_events(timeout_ms=20):
            events += map(kv_events.from_binding, part)
    return sequences, steps, numbered(events)


def recorded_events(stream):
    def event_of(number, entry):
        if "created" in entry:
            return Created(number, entry["created"])
        if "stored" in entry:
            chain = tuple((block, tuple(tokens_of(text))) for block, text in entry["stored"])
            return Stored(number, entry.get("after"), chain)
        if "removed" in entry:
            return Removed(number, tuple(entry["removed"]))
        return Updated(number)

    return [event_of(number, entry) for number, entry in enumerate(stream["events"])]


def numbered(events):
    """Hashes differ between runtimes, so they become 1, 2, 3 in the order of their first use."""
    numbers = {None: None}

    def number(block):
        return numbers.setdefault(block, len(numbers))

    def renamed(event):
        if isinstance(event, Stored):
            parent = number(event.parent)
            return Stored(event.id, parent, tuple((number(b), tokens) for b, tokens in event.chain))
        if isinstance(event, Removed):
            return replace(event, hashes=tuple(map(number, event.hashes)))
        return event

    return [renamed(event) for event in events]


def outline(event):
    """All but the tokens, which another rounding of the model could change."""
    if isinstance(event, Created):
        return f"created {event.blocks}"
    if isinstance(event, Stored):
        chain = " ".join(f"{block}:{len(tokens)}" for block, tokens in event.chain)
        return f"stored {chain} after {event.parent}"
    if isinstance(event, Removed):
        return "removed " + " ".join(map(str, event.hashes))
    return "updated"


def counts(step):
    """It starts with the requests in their context phase, plus those that generate."""
    return f"{step.starting}+{step.generating} paused {step.paused} used {step.used_blocks}"
