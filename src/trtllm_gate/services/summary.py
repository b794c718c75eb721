"""What a run's record says of how it ran a service."""

import shlex

from trtllm_gate.records import run
from trtllm_gate.services import servers
from trtllm_gate.services.command import PROGRAM
from trtllm_gate.services.service import EngineService, ServerService, Service, for_version
from trtllm_gate.util.redact import redact


def summary_of(service: Service, version: str) -> run.Service:
    if isinstance(service, ServerService):
        return _of_a_server(service, version)
    return _of_engines(service, version)


def _of_a_server(service: ServerService, version: str) -> run.Service:
    if (deployment := for_version(service.deployments, version)) is None:
        return run.Service()
    flags = [word for flag in deployment.command.flags for word in flag.words]
    command = shlex.join([PROGRAM, deployment.command.model, *flags])
    return run.Service(redact(command), list(servers.changes(service, deployment)))


def _of_engines(service: EngineService, version: str) -> run.Service:
    if (recipe := for_version(service.recipes, version)) is None:
        return run.Service()
    model = "your model, in float16" if service.model else "a tiny random model"
    changed = [f"The engines are built of {model}, and run with a small KV cache."]
    return run.Service(f"trtllm-build, with the flags of {recipe.name}", changed)
