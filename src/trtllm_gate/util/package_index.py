"""The releases on the package indexes that pip is configured to use.

The public index holds only a stub of each release: a small source archive whose `PKG-INFO` has
the real requirements, and whose `pyproject.toml` names the index that has the wheel.
This module loads the HTTP libraries, so import it only when it is needed.
"""

import io
import logging
import re
import ssl
import tarfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import cast
from urllib.parse import unquote, urlsplit

import requests
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from trtllm_gate.util import release_files, remote_wheel
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pip_settings import pip_settings
from trtllm_gate.util.release_files import MAX_BYTES, PACKAGE, Files, UnreachableError
from trtllm_gate.util.remote_wheel import TIMEOUT_S

Offers = list[tuple[Version, Link]]
_STUB_INDEX = re.compile(rb"""\[tool\.wheel_stub\][^[]*?index_url\s*=\s*["']([^"']+)""")


class PackageIndex:
    def __init__(self) -> None:
        logging.getLogger("unearth").setLevel(logging.CRITICAL)  # its warnings quote URLs
        self._settings = pip_settings()
        first = self._settings.index_url or PackageFinder().sources[0]["url"]
        self._indexes = [] if self._settings.no_index else [first, *self._settings.extra_index_urls]
        self._stubs: dict[Version, dict[str, bytes]] = {}

    @cached_property
    def offers(self) -> Offers:
        """Every file of the package on pip's indexes. One that is down does not hide the rest."""
        indexed = [offer for url in self._indexes for offer in self.offered([url])]
        return indexed + [o for path in self._settings.find_links for o in self.offered([], [path])]

    def stub(self, version: Version) -> dict[str, bytes]:
        """The `PKG-INFO` and `pyproject.toml` of a version's stub, as far as they can be read."""
        links = [it for v, it in self.offers if v == version and it.filename.endswith(".tar.gz")]
        if links and version not in self._stubs:
            with suppress(*release_files.ZIP_ERRORS, tarfile.TarError):
                self._stubs[version] = _top_level_files(self._download(links[0]))
        return self._stubs.get(version, {})

    def home(self, version: Version) -> str | None:
        """The index that a version's stub names."""
        named = _STUB_INDEX.search(self.stub(version).get("pyproject.toml", b""))
        return named[1].decode() if named and not self._settings.no_index else None

    def open_wheel(self, version: Version) -> Files:
        if not self.offers:
            raise UnreachableError(f"no configured index could be reached, or none has {PACKAGE}")
        versions = sorted({offered for offered, _ in self.offers})
        if version not in versions:
            newest = ", ".join(map(str, versions[-5:]))
            raise InputError(f"the index has no {PACKAGE} {version}; the newest are {newest}")
        link = _best_wheel(self.offers, version)
        if link is None and (home := self.home(version)):
            link = _best_wheel(self.offered([home]), version)
        if link is None:
            raise UnreachableError(f"only a stub of {version} could be reached, and no wheel")
        if link.is_file:
            files = release_files.in_archive(link.file_path)
        else:
            files = remote_wheel.in_remote_wheel(link.url_without_fragment, self._session(link))
        if f"{PACKAGE}/__init__.py" not in files.names:
            raise UnreachableError(f"{remote_wheel.describe(link.url)} holds no {PACKAGE} package")
        return files

    def offered(self, indexes: list[str], folders: Iterable[str] = ()) -> Offers:
        try:
            with self._client() as client:
                finder = PackageFinder(
                    cast(Fetcher, client),
                    index_urls=indexes,
                    find_links=folders,
                    ignore_compatibility=True,
                )
                found = finder.find_all_packages(PACKAGE, allow_yanked=True)
                return [(Version(it.version), it.link) for it in found if it.version]
        except Exception:  # unearth lets the errors of its HTTP library through, which vary
            return []

    def _client(self) -> PyPIClient:
        cert, trusted = self._settings.cert, self._settings.trusted_hosts
        verify = ssl.create_default_context(cafile=cert) if cert else True
        client = PyPIClient(trusted_hosts=trusted, verify=verify, timeout=TIMEOUT_S)
        client.auth = MultiDomainBasicAuth(prompting=False, index_urls=self._indexes)
        client.follow_redirects = True
        return client

    def _download(self, link: Link) -> bytes:
        if link.is_file:
            return release_files.read_file(link.file_path)
        with self._session(link) as session:
            response = session.get(link.url_without_fragment, stream=True, timeout=TIMEOUT_S)
            response.raise_for_status()
            return next(response.iter_content(MAX_BYTES), b"")

    def _session(self, link: Link) -> requests.Session:
        """An index's credentials go only to that index's own host and port."""
        session, target = requests.Session(), urlsplit(link.url)
        session.verify = self._settings.cert or True
        if {target.hostname, target.netloc} & set(self._settings.trusted_hosts):
            session.verify = False
        address = (target.scheme, target.hostname, target.port)
        for index in map(urlsplit, self._indexes):
            if index.username and (index.scheme, index.hostname, index.port) == address:
                session.auth = (unquote(index.username), unquote(index.password or ""))
        return session


def _best_wheel(offers: Offers, version: Version) -> Link | None:
    wheels = (link for offered, link in offers if offered == version and link.is_wheel)
    return max(wheels, key=lambda w: ("linux" in w.filename, "x86_64" in w.filename), default=None)


def _top_level_files(archive: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        wanted = (m for m in tar if re.fullmatch(r"[^/]+/(PKG-INFO|pyproject\.toml)", m.name))
        opened = ((m.name.partition("/")[2], tar.extractfile(m)) for m in wanted)
        return {name: file.read(MAX_BYTES) for name, file in opened if file}
