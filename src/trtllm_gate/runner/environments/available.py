"""The releases on the package indexes, and where their wheels are."""

from datetime import datetime
from functools import cached_property

from packaging.version import Version

from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.package_index import Offers, PackageIndex


class Catalogue:
    """pip's indexes, and the one that their stubs name, which also has releases without a stub."""

    def __init__(self, version: Version) -> None:
        self._version = version
        self._index = PackageIndex()

    def versions(self) -> list[Version]:
        """Those that were not withdrawn."""
        offers = self._near + self._far
        return sorted({version for version, link in offers if not link.is_yanked})

    def wheels(self) -> tuple[list[str], list[str]]:
        """The file names of this version's wheels, and the indexes that must be added for them."""
        if names := self._wheels_in(self._near):
            return names, []
        if self._home and (names := self._wheels_in(self._far)):
            return names, [self._home]
        if self._home and not self._far:
            raise InstallError(
                f"the configured indexes have no wheel of {self._version}, and {self._home}, which"
                " their stubs name, could not be reached. Add a mirror of it to pip's indexes."
            )
        if self._version in self.versions():
            raise InstallError(f"only a stub of {self._version} could be reached, and no wheel")
        newest = ", ".join(map(str, self.versions()[-5:]))
        raise InputError(f"the index has no tensorrt_llm {self._version}; the newest are {newest}")

    def release_date(self) -> datetime | None:
        """When this version was first uploaded, if an index says so."""
        links = (link for version, link in self._index.offers if version == self._version)
        return min((link.upload_time for link in links if link.upload_time), default=None)

    def _wheels_in(self, offers: Offers) -> list[str]:
        return [it.filename for version, it in offers if version == self._version and it.is_wheel]

    @property
    def _near(self) -> Offers:
        if not self._index.offers:
            raise InstallError("none of pip's indexes could be reached, or none has tensorrt_llm")
        return self._index.offers

    @cached_property
    def _far(self) -> Offers:
        return self._index.offered([self._home]) if self._home else []

    @cached_property
    def _home(self) -> str | None:
        """The index that this version's stub names, or else the newest stub."""
        stubs = {version for version, link in self._near if link.filename.endswith(".tar.gz")}
        if not stubs:
            return None
        return self._index.home(self._version if self._version in stubs else max(stubs))
