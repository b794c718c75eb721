"""Starting `trtllm-serve` on loopback, and sending it requests."""

import http.client
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from trtllm_gate.repro.script.steps import EVENTS_VARIABLE, Data, note_answer, note_progress

HOST = "127.0.0.1"


class Server:
    def __init__(self, arguments: list[str], options: Data) -> None:
        file = Path(os.environ[EVENTS_VARIABLE]).with_name("options.yaml")
        file.write_text(json.dumps(options))  # JSON is YAML too
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            self._port = probe.getsockname()[1]
        address = ["--host", HOST, "--port", str(self._port)]
        command = ["trtllm-serve", *arguments, "--extra_llm_api_options", str(file), *address]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._sockets: dict[str, socket.socket] = {}
        while not self._listens():
            if process.poll() is not None:
                raise RuntimeError(f"the server exited with status {process.returncode}")
            time.sleep(0.5)

    def send(self, name: str, method: str, path: str, body: Any = None) -> None:
        """Send a request. A thread reads its answer."""
        connection = http.client.HTTPConnection(HOST, self._port)
        data = None if body is None else json.dumps(body)
        connection.request(method, path, data, {"Content-Type": "application/json"})
        self._sockets[name] = connection.sock
        threading.Thread(target=self._read, args=[name, connection], daemon=True).start()

    def disconnect(self, name: str) -> None:
        with suppress(OSError, KeyError):
            self._sockets.pop(name).shutdown(socket.SHUT_RDWR)

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0

    def _read(self, name: str, connection: http.client.HTTPConnection) -> None:
        try:
            response, data = connection.getresponse(), b""
            while part := response.read1():
                data += part
                note_progress(name, data.count(b"\n\n"))
            note_answer(name, http_answer(response.status, data.decode(errors="replace")))
        except (OSError, http.client.HTTPException):
            if name in self._sockets:
                note_answer(name, broken_connection())


def broken_connection() -> Data:
    return {"error": "no answer", "message": "the connection broke"}


def http_answer(status: int, text: str) -> Data:
    """One form for completions and chat, whole or streamed."""
    lines = [
        it[5:] for it in text.split("\n") if it.startswith("data:") and "[DONE]" not in it[:13]
    ]
    try:
        documents = [it for it in map(json.loads, lines or [text]) if isinstance(it, dict)]
    except ValueError:
        documents = []
    errors = [it.get("error") or it for it in documents if status != 200 or it.get("error")]
    if errors or status != 200:
        error = errors[0] if errors else text
        message = error.get("message", error) if isinstance(error, dict) else error
        return {"error": f"HTTP {status}", "message": str(message)}
    outputs: dict[int, Data] = {}
    for part in (part for it in documents for part in it.get("choices") or []):
        _add_choice(outputs.setdefault(part["index"], {"index": part["index"], "text": ""}), part)
    usage: Any = next((it["usage"] for it in reversed(documents) if it.get("usage")), {})
    counts = {name: usage.get(name) for name in ("prompt_tokens", "completion_tokens")}
    return {"outputs": sorted(outputs.values(), key=lambda it: it["index"]), "usage": counts}


def _add_choice(output: Data, part: Data) -> None:
    message, scores = part.get("message") or part.get("delta") or {}, part.get("logprobs") or {}
    output["text"] += part.get("text") or message.get("content") or ""
    output["finish"] = part.get("finish_reason")
    lists = {
        "tokens": part.get("token_ids"),
        "log_probs": scores.get("token_logprobs"),
        "offsets": scores.get("text_offset"),
        "finishes": part.get("finish_reason") and [part["finish_reason"]],
        "reasoning": message.get("reasoning_content") and [message["reasoning_content"]],
        "calls": [call.get("function") for call in message.get("tool_calls") or []],
    }
    if scores.get("content"):
        lists["log_probs"] = [entry["logprob"] for entry in scores["content"]]
    for name, values in lists.items():
        if values:
            output[name] = output.get(name, []) + values
