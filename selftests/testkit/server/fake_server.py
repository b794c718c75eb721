"""A small OpenAI server, run as a program. A request's `user` says how it is to misbehave."""

import argparse
import json
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault, count = body.get("user"), body["max_tokens"]
        if count < 1:
            return self.reply(400, {"message": "max_tokens is too small"})
        if not body.get("stream"):
            return self.reply(200, chunk(body, range(count), "length"))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for token in range(count):
            self.event(json.dumps(chunk(body, [token], "length" if token == count - 1 else None)))
            if fault == "cut":
                return None
            time.sleep({"hang": 60, "slow": 0.05}.get(fault, 0))
        self.event("[DONE]")
        return self.wfile.write(b"0\r\n\r\n")

    def reply(self, status, content):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def event(self, text):
        data = f"data: {text}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def chunk(body, tokens, finish):
    text = "".join(map(str, tokens))
    part = {"text": text, "token_ids": list(tokens)}
    if "messages" in body:
        part = {"delta" if body.get("stream") else "message": {"content": text}}
    return {
        "choices": [{"index": i, "finish_reason": finish, **part} for i in range(body.get("n", 1))]
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    parser.add_argument("--stubborn", action="store_true")
    arguments = parser.parse_args()
    if arguments.stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True
        )
    ThreadingHTTPServer((arguments.host, arguments.port), Handler).serve_forever()
