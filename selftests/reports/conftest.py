import pytest

from trtllm_gate.cli import main
from trtllm_gate.records.run import save_run

FILES = ("report.html", "report.md", "junit.xml", "verdict.json")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and the text of each report."""
    monkeypatch.chdir(tmp_path)

    def check(old, new, log="", options=()):
        for name, run in (("old", old), ("new", new)):
            (tmp_path / name).mkdir(exist_ok=True)
            save_run(run, tmp_path / name)
        (tmp_path / "new/a.log").write_text(log)
        status = main(["check", "old", "new", "--out", "out", *options])
        texts = {name: (tmp_path / "out" / name).read_text() for name in FILES}
        return status, texts | {"terminal": capsys.readouterr().out}

    return check
