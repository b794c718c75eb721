"""Running uv, with the package indexes that pip is configured to use."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from trtllm_gate.runner.environments.environment import InstallError, die_with_parent
from trtllm_gate.util.pip_settings import PipSettings
from trtllm_gate.util.redact import redact

FILE_VARIABLES = ("UV_CONSTRAINT", "UV_OVERRIDE")

_TIMEOUT = 2 * 3600
_SHOWN = 3000


class Uv:
    """Works in `folder`, so that no project's own uv settings apply."""

    def __init__(self, folder: Path, settings: PipSettings) -> None:
        self._folder, self._settings = folder, settings

    def create(self, python: str) -> None:
        self._run("venv", "--no-project", "--allow-existing", f"--python={python}", ".")

    def finds(self, python: str) -> bool:
        """Whether this machine has that version of Python."""
        try:
            return bool(self._run("python", "find", "--no-project", "--system", python))
        except InstallError:
            return False

    def pip(self, command: str, *arguments: str) -> str:
        offline = ["--no-index"] if self._settings.no_index else []
        python = f"--python={self._folder / 'bin' / 'python'}"
        return self._run("pip", command, python, *offline, *arguments)

    def _run(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [find_uv_bin(), "--color=never", *arguments],
                cwd=self._folder,
                env=_variables(self._settings),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT,
                preexec_fn=die_with_parent,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InstallError(f"uv did not finish within {_TIMEOUT} s") from None
        if done.returncode != 0:
            raise InstallError(redact(done.stderr).strip()[-_SHOWN:])
        return done.stdout


def _variables(settings: PipSettings) -> Mapping[str, str]:
    """Not arguments, which would show an index's password to every user of the machine."""
    defaults = {
        "UV_INDEX_URL": settings.index_url,
        "UV_FIND_LINKS": ",".join(map(_anchored, settings.find_links)),
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "SSL_CERT_FILE": settings.cert,
        # As pip does. NVIDIA's index has some of the same projects, in other versions.
        "UV_INDEX_STRATEGY": "unsafe-best-match",
        "UV_HTTP_TIMEOUT": "300",
    }
    extra = " ".join([*settings.extra_index_urls, os.environ.get("UV_EXTRA_INDEX_URL", "")])
    chosen = defaults | os.environ | {"UV_EXTRA_INDEX_URL": extra.strip()}
    for name in FILE_VARIABLES:
        chosen[name] = " ".join(map(_anchored, os.environ.get(name, "").split()))
    return {name: value for name, value in chosen.items() if value}


def _anchored(location: str) -> str:
    return location if "://" in location else str(Path(location).expanduser().absolute())
