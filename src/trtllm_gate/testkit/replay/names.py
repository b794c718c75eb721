"""How a replayed request appears in a test's id."""

from trtllm_gate.services.features import ENDPOINTS, LENGTHS, RESPONSES
from trtllm_gate.services.request_file import SavedRequest
from trtllm_gate.testkit.replay.shortening import GREEDY, STREAMED, WHOLE, is_predictable

_SAY_LITTLE = (*LENGTHS, "temperature", "sampling", "null", "stream", "stream_options")


def name_of(request: SavedRequest) -> str:
    """Such as `line-4+chat+n+seed`. Known issues list tests by these words."""
    features = {it for it in request.features if not it.endswith("=off")}
    features -= {it.partition("=")[0] for it in features if "=" in it}
    words = sorted(it for it in features if it.partition("=")[0] not in (*_SAY_LITTLE, *ENDPOINTS))
    place = f"line-{request.line}" + (f".{request.position}" if request.position > 1 else "")
    return "+".join([place, request.endpoint, *words])


def ways_for(request: SavedRequest) -> list[str]:
    """A request that samples freely is also sent as a greedy one, which the oracle can judge."""
    is_free = not (is_predictable(request.body) or "response_format" in request.features)
    return [WHOLE, STREAMED, *([GREEDY] if is_free and request.endpoint != RESPONSES else [])]
