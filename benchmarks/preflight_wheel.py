"""Count what `trtllm-gate preflight` fetches of two 2.5 GB wheels from an index on loopback.

    PYTHONPATH=selftests python benchmarks/preflight_wheel.py TREE_0.15.0 TREE_1.0.0 PATH...

Each wheel holds its tree's package and a stand-in for the native libraries, in a sparse file.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from preflight.index_server import PACKAGES, Index, wheel_name
from preflight.releases import metadata

CHUNK = bytes(10_000_000)
CHUNKS = 250


class SparseFile(io.FileIO):
    def write(self, data: bytes) -> int:
        if data is CHUNK:
            self.seek(len(data), os.SEEK_CUR)
            return len(data)
        return super().write(data)


def write_wheel(path: Path, tree: Path, version: str) -> None:
    with SparseFile(path, "w") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as wheel:
        for source in sorted((tree / "tensorrt_llm").rglob("*")):
            wheel.write(source, source.relative_to(tree))
        with wheel.open(zipfile.ZipInfo("tensorrt_llm/libs/all.so"), "w", force_zip64=True) as out:
            for _ in range(CHUNKS):
                out.write(CHUNK)
        wheel.writestr(f"tensorrt_llm-{version}.dist-info/METADATA", metadata(version))


def main() -> None:
    trees, paths = sys.argv[1:3], sys.argv[3:]
    with tempfile.TemporaryDirectory() as folder, Index(Path(folder)) as index:
        for version, tree in zip(PACKAGES, trees, strict=True):
            write_wheel(Path(folder, wheel_name(version)), Path(tree), version)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        pip = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": f"{index.url}/simple"}
        start = time.perf_counter()
        command = [sys.executable, "-m", "trtllm_gate", "preflight", *PACKAGES, *paths]
        report = subprocess.run(command, env=pip, capture_output=True, text=True, check=False)
        print((report.stdout or report.stderr).splitlines()[-1])
        print(
            f"{index.wheel_bytes / 1e6:.2f} MB of {size / 1e6:.0f} MB "
            f"({index.wheel_bytes / size:.3%}) in {index.wheel_requests} range requests, "
            f"{time.perf_counter() - start:.1f} s"
        )


if __name__ == "__main__":
    main()
