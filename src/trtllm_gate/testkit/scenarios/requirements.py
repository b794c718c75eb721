"""Ending a test early on a release that cannot run its scenario."""

from trtllm_gate.testkit import compat
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.outcomes import not_testable, unsupported


def require_cancelling(client: Client) -> None:
    if not client.can_cancel:
        unsupported("this release cannot abort a request")


def require_sound_pauses(client: Client) -> None:
    """End the test where any pause is known to be fatal.

    One test shows that issue. Each further one would cost another start.
    """
    args = getattr(client.runtime, "args", None)
    overlaps = not getattr(args, "disable_overlap_scheduler", True)
    if overlaps and compat.has_known_issue("pause-with-overlap"):
        not_testable("the known issue pause-with-overlap leaves pauses with overlap with no test")
