"""Running the suite on a target, into a run folder."""

from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from trtllm_gate.records import perf
from trtllm_gate.records.run import Problem, Run, load_run, save_run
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
from trtllm_gate.runner.retries import repeat, repeat_passes, retry_failures, retry_known_issues
from trtllm_gate.runner.reuse import SavedRuns
from trtllm_gate.storage.folders import (
    API_FILE,
    EXTRA_FILES,
    RUN_FILES,
    Earlier,
    copy_reserved,
    refuse_foreign,
    reserve_files,
)
from trtllm_gate.storage.suite import suite_id, suite_root
from trtllm_gate.util.console import warn
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.redact import redact

INSTALL_FAILED = "install-failed"

_WRITTEN = (*RUN_FILES, JUNIT, PYTEST_LOG)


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
        self.has_results = False
        """Whether this launch has put results into its folder."""

    def check_folder(self, with_perf: bool) -> None:
        """Raise an InputError now if the run would have to replace a file of the user's."""
        refuse_foreign(self.folder, (*_WRITTEN, *(perf.FILES if with_perf else ())))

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

    @cached_property
    def saved_runs(self) -> SavedRuns | None:
        """Ask for it before the run, so that a file which changes meanwhile spoils the key."""
        session = self.install()
        if isinstance(session, InstallError) or self._repeats > 1:
            return None
        return SavedRuns(session, self._arguments)

    def run(self, to_reuse: bool = False, retry_known: bool = True) -> Run:
        """With `to_reuse`, a copy of the finished run is kept for a later `check`."""
        saved_runs = self.saved_runs if to_reuse else None
        run = self._replacing(lambda: self._run_suite(retry_known))
        if saved_runs:
            saved_runs.add(run, self.folder)
        return run

    def reuse(self, saved: Path) -> Run:
        def copy() -> Run:
            copy_reserved(saved, self.folder)
            return load_run(self.folder)

        return self._replacing(copy)

    def retry_known_issues(self, run: Run, baseline: Run) -> None:
        if run.complete and isinstance(session := self.install(), PytestProcess):
            retry_known_issues(run, self.folder, session, self._arguments, baseline)

    def repeat_until_they_fail(self, run: Run, tests: list[str]) -> None:
        if tests and isinstance(session := self.install(), PytestProcess):
            repeat_passes(run, self.folder, session, self._arguments, tests)

    def _replacing(self, make: Callable[[], Run]) -> Run:
        """An earlier run in the folder is removed only for one that is complete and has tests."""
        earlier = Earlier(self.folder, (*_WRITTEN, *EXTRA_FILES))
        try:
            run = make()
            self.has_results = True
            if run.complete and run.tests:
                earlier.remove()
            return run
        except InputError:
            if not self.has_results:
                earlier.put_back()
            raise
        finally:
            if earlier.place:
                warn(f"the earlier run is kept in {earlier.place}")

    def _run_suite(self, retry_known: bool) -> Run:
        if isinstance(session := self.install(), InstallError):
            return _not_installed(self.target, self.folder, session)
        run = session.run(self.folder, self._arguments)
        self.has_results = True
        if run.complete and run.tests and self._repeats > 1:
            repeat(run, self.folder, session, self._arguments, self._repeats)
        if run.runtime and not run.runtime.simulated:
            self._save_api(Path(run.runtime.package_dir))
        if run.complete:
            retry_failures(run, self.folder, session, self._arguments, retry_known)
        return run

    def _save_api(self, package_dir: Path) -> None:
        from trtllm_gate.preflight.sources.snapshot import save_api  # slow to import

        try:
            reserve_files(self.folder, [API_FILE])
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
