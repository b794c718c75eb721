"""A service's own requests. Ids and messages give a request's line and fields, and never its text.

An answer is held to OpenAI's schema, to the request's own fields and to the oracle. Its status,
fields and finish reasons are recorded, and the verdict compares them between the two sides.
"""

from fixtures.setups.services import REPLAYING, SERVICES
from trtllm_gate.testkit.replay.names import name_of, ways_for
from trtllm_gate.testkit.setups import on, on_each

WITH_REQUESTS = [service for service in SERVICES if service.traffic]
CASES = [
    (REPLAYING[service.name], (saved, way), f"{name_of(saved)}+{way}")
    for service in WITH_REQUESTS
    for saved in service.traffic.sample
    for way in ways_for(saved)
]


@on_each("saved, way", CASES)
def test_alone(replay, saved, way):
    replay.assert_served(saved, way)


@on(*(REPLAYING[service.name] for service in WITH_REQUESTS))
def test_together(replay, service):
    """Each request that is served well alone is served well among all the others."""
    replay.assert_served_together(service.traffic.sample)
