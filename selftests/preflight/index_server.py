"""A package index on loopback: stubs in one place and wheels in another, as NVIDIA publishes."""

import io
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from preflight import releases

PACKAGES = {"0.15.0": releases.OLD, "1.0.0": releases.NEW}


def wheel_name(version):
    return f"tensorrt_llm-{version}-cp312-cp312-linux_x86_64.whl"


class Index(ThreadingHTTPServer):
    def __init__(self, wheels):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.wheels = wheels
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ranges = True
        self.cut = lambda number: False  # whether to cut the answer to this request for a wheel
        self.wheel_status = 200
        self.authorization = None
        self.wheel_requests = 0
        self.wheel_bytes = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on a wheel that they did not want whole."""

    def stub(self, version):
        home = f'[tool.wheel_stub]\nindex_url = "{self.url}/vendor/"\n'
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for name, text in {
                "PKG-INFO": releases.metadata(version),
                "pyproject.toml": home,
            }.items():
                member = tarfile.TarInfo(f"tensorrt_llm-{version}/{name}")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        return archive.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.partition("?")[0].rpartition("/")[2]
        if self.server.authorization not in (None, self.headers["Authorization"]):
            self.send_error(401)
        elif self.path == "/simple/tensorrt-llm/":
            self._page(f"tensorrt_llm-{version}.tar.gz" for version in PACKAGES)
        elif self.path == "/vendor/tensorrt-llm/":
            self._page(map(wheel_name, PACKAGES))
        elif stub := re.fullmatch(r"tensorrt_llm-(.*)\.tar\.gz", name):
            self._send(200, self.server.stub(stub[1]))
        elif name.endswith(".whl") and self.server.wheel_status == 200:
            self._wheel(self.server.wheels / name)
        else:
            self.send_error(self.server.wheel_status if name.endswith(".whl") else 404)

    do_HEAD = do_GET

    def _page(self, names):
        links = "".join(f'<a href="/files/{name}?key=hunter2">{name}</a>' for name in names)
        self._send(200, links.encode(), {"Content-Type": "text/html"})

    def _wheel(self, path):
        size = path.stat().st_size
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not (asked and self.server.ranges):
            self._send(200, b"", {"Content-Length": size})
            return
        first, last = int(asked[1]), min(int(asked[2]), size - 1)
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        self.server.wheel_requests += 1
        self.server.wheel_bytes += len(body)
        headers = {"Content-Range": f"bytes {first}-{last}/{size}", "Content-Length": len(body)}
        is_cut = self.server.cut(self.server.wheel_requests)
        self._send(206, body[: len(body) // 2] if is_cut else body, headers)

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
