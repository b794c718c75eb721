import gzip
import json
import subprocess
import sys

import pytest

from trtllm_gate.cli import main

LOG = "café\nBroadcast has incompatible dimensions: 3000 != 1500\nInvalid input shape\n"


def explain(tmp_path, data, *flags):
    (tmp_path / "log").write_bytes(data)
    return main(["explain", str(tmp_path / "log"), *flags])


@pytest.mark.parametrize(
    "data",
    [LOG.encode(), LOG.encode("latin-1"), LOG.encode("utf-16"), gzip.compress(LOG.encode())],
    ids=["utf-8", "latin-1", "utf-16", "gzip"],
)
def test_json_from_any_encoding(tmp_path, capsys, data):
    assert explain(tmp_path, data, "--json") == 0
    found = json.loads(capsys.readouterr().out)["signatures"]
    assert [(each["id"], each["line"]) for each in found] == [
        ("broadcast", 2),
        ("invalid-shape", 3),
    ]


def test_standard_input():
    command = [sys.executable, "-m", "trtllm_gate", "explain"]
    output = subprocess.run(command, input=LOG.encode(), capture_output=True, check=True).stdout
    assert output.startswith(b"broadcast, line 2")
    assert b"encoder_output_length = frames // 2" in output


@pytest.mark.parametrize(("log", "status"), [(b"", 3), (b"\0\xff", 3), (b"Invalid input shape", 0)])
def test_it_says_when_it_knows_no_cause(tmp_path, capsys, log, status):
    assert explain(tmp_path, log) == status
    assert capsys.readouterr().out.startswith("No known cause")


def test_unreadable_logs(tmp_path, capsys):
    assert main(["explain", str(tmp_path / "missing")]) == 2
    assert main(["explain", str(tmp_path)]) == 2
    assert explain(tmp_path, gzip.compress(LOG.encode())[:20]) == 2
    assert capsys.readouterr().err.count(f"cannot read {tmp_path}") == 3


def test_an_unknown_error_is_shown_all_the_same(tmp_path, capsys):
    log = b"TensorRT LLM version: 1.2.0\n[rank1]: OSError: something new\n"
    assert explain(tmp_path, log) == 3
    assert "First error, line 2, on rank 1, in TensorRT-LLM 1.2.0" in capsys.readouterr().out
    explain(tmp_path, log, "--json")
    error = json.loads(capsys.readouterr().out)["first_error"]
    assert (error["line"], error["text"]) == (2, "OSError: something new")


def test_a_cut_is_reported_beside_what_precedes_it(tmp_path, capsys):
    assert explain(tmp_path, gzip.compress(LOG.encode())[:-12]) == 0
    assert "Not all of the input was read: it is cut short" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["##[error]x", "##vso[task.complete]", "::error::x", "::any::"])
def test_a_log_cannot_command_a_ci_runner(tmp_path, capsys, command):
    message = "Error in event loop:" + f" {command}" * 15
    explain(tmp_path, message.encode())
    text = capsys.readouterr().out
    explain(tmp_path, message.encode(), "--json")
    document = capsys.readouterr().out
    for line in (text + document).splitlines():
        assert not line.strip().startswith("::")
        assert not any(mark in line for mark in ("##[", "##vso[", "::error"))
    assert json.loads(document)["first_error"]["text"] == message


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_another_machines_secrets_are_hidden(tmp_path, capsys, flags):
    secret = f"https://user:{'hunter2' * 200}@example.org"  # longer than one piece of a line
    explain(tmp_path, f"OSError: {secret} No space left on device".encode(), *flags)
    output = capsys.readouterr().out
    assert "***" in output
    assert "hunter2" not in output
