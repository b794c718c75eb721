"""Reading single files of a wheel over HTTP, with range requests."""

import re
import zipfile
from collections.abc import Callable
from functools import cache
from typing import TypeVar
from urllib.parse import urlsplit

import remotezip
import requests
import urllib3

from trtllm_gate.util.release_files import ZIP_ERRORS, Files, UnreachableError, read_member

T = TypeVar("T")
TIMEOUT_S = 30
_ATTEMPTS = 3
_FAILURES = (*ZIP_ERRORS, remotezip.RemoteZipError, urllib3.exceptions.HTTPError, ValueError)


def in_remote_wheel(url: str, session: requests.Session) -> Files:
    wheel = _RemoteWheel(url, session)
    return Files(frozenset(wheel.names()), cache(wheel.read), remote=True)


def describe(url: str) -> str:
    """A URL can hold a secret in its user, path or query, so only host and file are shown."""
    parts = urlsplit(url)
    return f"{parts.path.rpartition('/')[2]} on {parts.hostname or 'this machine'}"


class _RemoteWheel:
    def __init__(self, url: str, session: requests.Session) -> None:
        self._url, self._session = url, session
        self._archive: remotezip.RemoteZip | None = None

    def names(self) -> list[str]:
        return self._retried(lambda archive: archive.namelist())

    def read(self, name: str) -> bytes:
        return self._retried(lambda archive: read_member(archive, name))

    def _retried(self, action: Callable[[zipfile.ZipFile], T], attempts: int = _ATTEMPTS) -> T:
        try:
            self._archive = self._archive or self._open()
            return action(self._archive)
        except _FAILURES as error:
            self._archive = None
            if attempts > 1 and not isinstance(error, remotezip.RangeNotSupported):
                return self._retried(action, attempts - 1)
            raise UnreachableError(f"{describe(self._url)}: {_cause(error)}") from None

    def _open(self) -> remotezip.RemoteZip:
        # Some content delivery networks refuse ranges that count from the end.
        return remotezip.RemoteZip(
            self._url,
            session=self._session,
            support_suffix_range=False,
            timeout=TIMEOUT_S,
            allow_redirects=True,
            headers={"Accept-Encoding": "identity"},
        )


def _cause(error: BaseException) -> str:
    """In our own words, since the libraries' messages quote the URL."""
    if isinstance(error, remotezip.RangeNotSupported):
        return "the server does not support range requests; download the wheel and give its path"
    if status := re.match(r"(\d{3}) (?:Client|Server) Error", str(error.__context__ or error)):
        return f"HTTP status {status[1]}"
    return f"the connection failed or was cut ({type(error.__context__ or error).__name__})"
