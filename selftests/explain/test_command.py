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
    "data", [LOG.encode(), LOG.encode("latin-1"), LOG.encode("utf-16"), gzip.compress(LOG.encode())]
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
    assert explain(tmp_path, gzip.compress(LOG.encode())[:-12]) == 2
    assert capsys.readouterr().err.count(f"cannot read {tmp_path}") == 3
