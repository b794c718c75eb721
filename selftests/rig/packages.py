"""Stand-in packages on a loopback index: stubs in one place and wheels in another."""

import importlib.metadata
import io
import os
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from rig import INI, SITE, Suite

PROJECT = """
[project]
dependencies = ["psutil", "unearth"]
optional-dependencies.suite = ["pytest>=8.2", "oracle"]
"""


def wheel(folder, name, version, files=(), requires=(), tag="py3-none-any"):
    stem = f"{name}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    info = {
        "METADATA": metadata + "".join(f"Requires-Dist: {it}\n" for it in requires),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "RECORD": "",
    }
    contents = {f"{stem}.dist-info/{key}": text for key, text in info.items()} | dict(files)
    path = _listed(folder, name, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in contents.items():
            archive.writestr(member, text)
    return path


def _listed(folder, name, filename):
    project = folder / name.replace("_", "-")
    project.mkdir(parents=True, exist_ok=True)
    return project / filename


def runtime_source(version, extra=""):
    return (SITE / "tensorrt_llm/__init__.py").read_text() + f"__version__ = {version!r}\n{extra}"


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests += 1
        part, stalled, released = self.server.stall
        if part and part in self.path:
            stalled.set()
            released.wait()


class Index(ThreadingHTTPServer):
    request_queue_size = 128  # uv connects many times at once, and a refused try waits a second

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), partial(_Quiet, directory=root))
        self.public, self.vendor, self.requests = root / "simple", root / "vendor", 0
        self.stall = ("", None, None)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        # The "pytest" here only points at the real one, and at all else that these tests run with.
        site = importlib.metadata.distribution("pytest").locate_file("")
        wheel(self.public, "pytest", "9.0", {"real.pth": f"{site}\n"})
        wheel(self.public, "psutil", "7.0")
        wheel(self.public, "torch", "2.7.1", {"torch.py": (SITE / "torch.py").read_text()})
        wheel(self.public, "triton", "3.0")
        for version, numpy in (("1.0", "numpy<2"), ("2.0", "numpy>=2")):
            wheel(self.public, "oracle", version, requires=[numpy, "torch", "triton>=2"])
        for version in ("1.26", "2.3"):
            wheel(self.public, "numpy", version)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on a wheel that they did not want whole."""

    @contextmanager
    def stalling(self, part):
        """Requests with `part` in their path get no answer. Yields an event set by the first."""
        self.stall = _, stalled, released = part, threading.Event(), threading.Event()
        try:
            yield stalled
        finally:
            released.set()

    def release(self, version, requires=("torch", "numpy<2"), extra="", stub=True, tag=None):
        if stub:
            self.stub(version)
        files = {"tensorrt_llm/__init__.py": runtime_source(version, extra)}
        tag = tag or f"cp3{sys.version_info.minor}-none-any"
        return wheel(self.vendor, "tensorrt_llm", version, files, requires, tag)

    def stub(self, version):
        text = f'[tool.wheel_stub]\nindex_url = "{self.url}/vendor/"\n'.encode()
        path = _listed(self.public, "tensorrt_llm", f"tensorrt_llm-{version}.tar.gz")
        with tarfile.open(path, "w:gz") as tar:
            member = tarfile.TarInfo(f"tensorrt_llm-{version}/pyproject.toml")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))

    def suite(self, base, tests):
        """One that sees no runtime of its own, and no index but this one."""
        suite = Suite(base, tests)
        suite.write("pyproject.toml", INI + PROJECT)
        ours = ("PIP_", "UV_", "PYTHONPATH", "PYTEST_")
        suite.env = {k: v for k, v in suite.env.items() if not k.startswith(ours)} | {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": self.url.replace("://", "://me:hunter2@") + "/simple/",
            "UV_NO_CONFIG": "1",
            "UV_CACHE_DIR": str(base / "uv"),
            "UV_PYTHON_DOWNLOADS": "never",
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),  # noqa: PTH120
        }
        return suite
