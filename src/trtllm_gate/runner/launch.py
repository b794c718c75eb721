"""Running the suite on a target, into a run folder."""

from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from trtllm_gate.records import perf
from trtllm_gate.records.run import Problem, Run, save_run
from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.environments.provider import provider
from trtllm_gate.runner.pytest_process import (
    JUNIT,
    PYTEST_LOG,
    PytestProcess,
    asks_for_output,
    cache_of,
    suite_arguments,
)
from trtllm_gate.runner.retries import repeat, retry_failures
from trtllm_gate.storage.folders import API_FILE, RUN_FILES, reserve_files
from trtllm_gate.storage.suite import suite_id, suite_root
from trtllm_gate.util.console import warn
from trtllm_gate.util.redact import redact

INSTALL_FAILED = "install-failed"


def run_pytest(target: str, folder: Path, arguments: Sequence[str]) -> Run:
    """Run pytest once in the environment of `target`, a name from `parse_target`, into `folder`.

    It runs under the suite's configuration with `arguments` as they are, so they must name the
    tests, by absolute path. There is one worker unless they say otherwise, and nothing is repeated.
    A target that cannot be installed gives a run with that problem and no tests.
    """
    try:
        session = PytestProcess(target, provider(target, cache_of(arguments))())
    except InstallError as error:
        return _not_installed(target, folder, error)
    return session.run(folder, arguments)


class Launch:
    """The suite, with its repeats and retries. Making one checks what is quick to check."""

    def __init__(
        self,
        target: str,
        folder: Path,
        pytest_args: Sequence[str],
        repeats: int = 1,
        verbose: bool = False,
    ) -> None:
        self.target, self.folder = target, folder.absolute()
        self._repeats, self._verbose = repeats, verbose or asks_for_output(pytest_args)
        self._provide = provider(target, cache_of(pytest_args))
        self._arguments = suite_arguments(suite_root(), pytest_args)
        self._installed: PytestProcess | InstallError | None = None

    def make_room(self) -> None:
        reserve_files(self.folder, (*RUN_FILES, JUNIT, PYTEST_LOG, API_FILE, *perf.FILES))

    def install(self) -> PytestProcess | InstallError:
        """`run` does this too. Done for both sides first, it shows a mistyped version early."""
        if self._installed is None:
            try:
                self._installed = PytestProcess(
                    self.target, self._provide(), self._verbose, progress=not self._verbose
                )
            except InstallError as error:
                self._installed = error
        return self._installed

    def run(self) -> Run:
        self.make_room()
        if isinstance(session := self.install(), InstallError):
            return _not_installed(self.target, self.folder, session)
        run = session.run(self.folder, self._arguments)
        if run.complete and run.tests and self._repeats > 1:
            repeat(run, self.folder, session, self._arguments, self._repeats)
        if run.runtime and not run.runtime.simulated:
            self._save_api(Path(run.runtime.package_dir))
        if run.complete:
            retry_failures(run, self.folder, session, self._arguments)
        return run

    def _save_api(self, package_dir: Path) -> None:
        from trtllm_gate.preflight.sources.snapshot import save_api  # slow to import

        try:
            save_api(package_dir, self.folder)
        except Exception as error:  # an extra, which is never worth a finished run
            warn(f"warning: the API was not saved: {error}")


def _not_installed(target: str, folder: Path, error: InstallError) -> Run:
    message = redact(f"{target} could not be installed: {error}")
    warn(message)
    run = Run(target, suite_id(suite_root()), complete=True, runtime=None, tests={})
    run.started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    run.problems.append(Problem(INSTALL_FAILED, message, INSTALL_FAILED))
    reserve_files(folder, RUN_FILES)
    save_run(run, folder)
    return run
