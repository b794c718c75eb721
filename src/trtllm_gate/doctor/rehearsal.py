"""The checks that read the record of one small test: import, build and request."""

import shutil
from pathlib import Path

from trtllm_gate.doctor.machine import UnfitError
from trtllm_gate.folders import claim
from trtllm_gate.gate.session import QUIETLY, Session
from trtllm_gate.record import Attempt, Outcome, Run
from trtllm_gate.suite_files import suite_root

_TEST = "tests/sampling/test_llm.py::test_hot_outputs_differ"
_REMEDIES = {
    "no-gpu": "The driver may be too old for torch's CUDA: compare `nvidia-smi` with"
    " `torch.version.cuda`, and upgrade the driver or install torch for that CUDA.",
    "out-of-memory": "Stop what `nvidia-smi` lists, or choose another GPU.",
    "disk-full": "Run `trtllm-gate cache prune`, or free some space.",
    "api-mismatch": "This release rejects a call of ours. Upgrade trtllm-gate, or report it.",
}
_IMPORT = (
    "Install what the message names. A missing library usually means that the CUDA toolkit is"
    " absent (set CUDA_HOME), or that torch was built for another CUDA than this release."
)


class Rehearsal:
    def __init__(self, session: Session, folder: Path) -> None:
        """The engine cache is a new one, or nothing would be built."""
        self._folder, engines = folder, folder / "cache"
        claim(folder, [engines.name])
        arguments = [str(suite_root() / _TEST), "-k", "n1", f"--gate-cache={engines}"]
        try:
            self._run: Run = session.run(folder, [*arguments, *QUIETLY])
        finally:
            shutil.rmtree(engines, ignore_errors=True)

    def check_import(self) -> str:
        for problem in self._run.problems:
            raise UnfitError(problem.message, _REMEDIES.get(problem.signature, _IMPORT))
        assert self._run.runtime  # a run without one has a problem
        return f"{self._run.runtime.version} on {self._run.runtime.gpu}"

    def check_build(self) -> str:
        if self._run.builds:
            return f"{self._run.builds[0].name} in {self._run.builds[0].seconds:.1f} s"
        if self._run.runtime and "trtllm-build" not in self._run.runtime.capabilities:
            return "not checked: this release builds no engines"
        raise self._failure(backend="tensorrt")

    def check_request(self) -> str:
        attempts = self._run.decisive().values()
        passed = [it.details.get("backend", "?") for it in attempts if it.outcome is Outcome.PASSED]
        if not passed or not self._run.complete or any(it.outcome.failing for it in attempts):
            raise self._failure()
        return f"answered on {' and '.join(passed)}"

    def _failure(self, backend: str = "") -> UnfitError:
        attempts = [it for test, it in self._run.decisive().items() if backend in test]
        nothing = Attempt(Outcome.SKIPPED, message="the test did not run")
        attempt = next((it for it in attempts if it.outcome.failing), nothing)
        logs = f"Read the logs in {self._folder}; `trtllm-gate explain LOG` names a known cause."
        return UnfitError(attempt.message, _REMEDIES.get(attempt.signature, logs))
