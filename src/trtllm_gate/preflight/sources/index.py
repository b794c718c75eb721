"""A version on the configured package index.

The public index holds only a stub of each release: a small source archive whose `PKG-INFO` has
the real requirements, and whose `pyproject.toml` names the index that has the wheel.
"""

import io
import logging
import re
import ssl
import tarfile
from collections.abc import Iterable
from typing import cast
from urllib.parse import unquote, urlsplit

import requests
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from trtllm_gate.preflight.api.package import Package
from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.sources import files, remote
from trtllm_gate.preflight.sources.files import MAX_BYTES, PACKAGE, Files, UnreachableError
from trtllm_gate.preflight.sources.metadata import Metadata, archived_metadata, parse_metadata
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pip_settings import pip_settings

_STUB_INDEX = re.compile(rb"""\[tool\.wheel_stub\][^[]*?index_url\s*=\s*["']([^"']+)""")


class Release:
    """`metadata` holds whatever was learnt, even if `open` then fails."""

    def __init__(self, version: Version) -> None:
        logging.getLogger("unearth").setLevel(logging.CRITICAL)  # its warnings quote URLs
        self.metadata = Metadata(str(version))
        self._version = version
        self._settings = pip_settings()
        self._indexes = self._configured_indexes()

    def open(self) -> Api:
        links = self._links(self._indexes, self._settings.find_links, required=True)
        stub = next((link for link in links if link.filename.endswith(".tar.gz")), None)
        wheel, home = _best_wheel(links), self._read_stub(stub) if stub else None
        if wheel is None and home and not self._settings.no_index:
            wheel = _best_wheel(self._links([home]))
        if wheel is None:
            raise UnreachableError(f"only a stub of {self._version} could be reached, and no wheel")
        contents = self._open_wheel(wheel)
        if f"{PACKAGE}/__init__.py" not in contents.names:
            raise UnreachableError(f"{remote.describe(wheel.url)} holds no {PACKAGE} package")
        self.metadata = archived_metadata(contents)
        return Api(Package(contents), self.metadata)

    def _configured_indexes(self) -> list[str]:
        settings = self._settings
        first = settings.index_url or PackageFinder().sources[0]["url"]
        return [] if settings.no_index else [first, *settings.extra_index_urls]

    def _client(self) -> PyPIClient:
        cert, trusted = self._settings.cert, self._settings.trusted_hosts
        verify = ssl.create_default_context(cafile=cert) if cert else True
        client = PyPIClient(trusted_hosts=trusted, verify=verify, timeout=remote.TIMEOUT_S)
        client.auth = MultiDomainBasicAuth(prompting=False, index_urls=self._indexes)
        client.follow_redirects = True
        return client

    def _links(
        self, indexes: Iterable[str], folders: Iterable[str] = (), required: bool = False
    ) -> list[Link]:
        sources = [{"index_urls": [url]} for url in indexes] + [
            {"find_links": [f]} for f in folders
        ]
        offered = [pair for source in sources for pair in self._offered(**source)]
        links = [link for version, link in offered if version == self._version]
        if required and not offered:
            raise UnreachableError(f"no configured index could be reached, or none has {PACKAGE}")
        if required and not links:
            newest = ", ".join(map(str, sorted({version for version, _ in offered})[-5:]))
            raise InputError(f"the index has no {PACKAGE} {self._version}; the newest are {newest}")
        return links

    def _offered(
        self, index_urls: Iterable[str] = (), find_links: Iterable[str] = ()
    ) -> list[tuple[Version, Link]]:
        try:
            with self._client() as client:
                finder = PackageFinder(
                    cast(Fetcher, client),
                    index_urls=index_urls,
                    find_links=find_links,
                    ignore_compatibility=True,
                )
                found = finder.find_all_packages(PACKAGE, allow_yanked=True)
                return [(Version(it.version), it.link) for it in found if it.version]
        except Exception:  # unearth lets the errors of its HTTP library through, which vary
            return []

    def _read_stub(self, link: Link) -> str | None:
        """Keep its metadata, and give the index that it names."""
        try:
            members = _top_level_files(self._download(link))
        except (*files.ZIP_ERRORS, tarfile.TarError):
            return None
        if "PKG-INFO" in members:
            self.metadata = parse_metadata(members["PKG-INFO"])
        home = _STUB_INDEX.search(members.get("pyproject.toml", b""))
        return home[1].decode() if home else None

    def _download(self, link: Link) -> bytes:
        if link.is_file:
            return files.read_file(link.file_path)
        with self._session(link) as session:
            response = session.get(link.url_without_fragment, stream=True, timeout=remote.TIMEOUT_S)
            response.raise_for_status()
            return next(response.iter_content(MAX_BYTES), b"")

    def _open_wheel(self, link: Link) -> Files:
        if link.is_file:
            return files.in_archive(link.file_path)
        return remote.in_remote_wheel(link.url_without_fragment, self._session(link))

    def _session(self, link: Link) -> requests.Session:
        """An index's credentials go only to that index's own host and port."""
        session, target = requests.Session(), urlsplit(link.url)
        session.verify = self._settings.cert or True
        if {target.hostname, target.netloc} & set(self._settings.trusted_hosts):
            session.verify = False
        for index in map(urlsplit, self._indexes):
            same = all(
                getattr(index, a) == getattr(target, a) for a in ("scheme", "hostname", "port")
            )
            if same and index.username:
                session.auth = (unquote(index.username), unquote(index.password or ""))
        return session


def _best_wheel(links: list[Link]) -> Link | None:
    wheels = (link for link in links if link.is_wheel)
    return max(wheels, key=lambda w: ("linux" in w.filename, "x86_64" in w.filename), default=None)


def _top_level_files(archive: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        wanted = (m for m in tar if re.fullmatch(r"[^/]+/(PKG-INFO|pyproject\.toml)", m.name))
        opened = ((m.name.partition("/")[2], tar.extractfile(m)) for m in wanted)
        return {name: file.read(MAX_BYTES) for name, file in opened if file}
