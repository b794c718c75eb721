import os
import shutil
import subprocess
import sys
import time

import pytest

from trtllm_gate.cli import main
from trtllm_gate.storage.prune import new_run_folder

# In a process of its own, since a lease lasts as long as its process.
FILL = """
import os, pathlib, sys
from trtllm_gate.storage.cache import Entry
from trtllm_gate.storage.prune import new_run_folder
from trtllm_gate.runner.environments import store
from trtllm_gate.storage.folders import reserve_files

cache, name = pathlib.Path(os.environ["TRTLLM_GATE_CACHE"]), sys.argv[1]
engine = Entry(cache / "engines", {"runtime": name, "gpu": "L4"})
engine.ensure(lambda folder: (folder / "rank0.engine").touch())
reserve_files(run := new_run_folder(cache), ["run.json"])
(run / "run.json").touch()
store.ensure(cache, {"target": name}, lambda folder: name == "killed" and os._exit(0))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRTLLM_GATE_CACHE", str(tmp_path))
    return tmp_path


def fill(name):
    subprocess.run([sys.executable, "-c", FILL, name], input=b"", check=True)


def folders(cache):
    return {path for path in cache.glob("*/*") if path.is_dir()}


def age(cache, days):
    for path in cache.glob("*/*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_what_is_in_use_is_listed_so_and_kept(cache, capsys):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FILL, "1.2.1"], **pipes) as user:
        user.stdout.readline()
        busy = folders(cache)
        fill("killed")
        assert main(["cache"]) == 0
        listing = capsys.readouterr().out
        assert (listing.count("in use"), listing.count("0 days idle")) == (3, 3)
        assert "1.2.1 on L4" in listing
        assert "(unfinished)" in listing
        assert main(["cache", "prune", "--days", "0"]) == 0
        assert folders(cache) == busy
    main(["cache", "prune", "--days", "0"])
    assert not folders(cache)


def test_what_was_used_lately_is_kept(cache):
    fill("old")
    fill("reused")
    age(cache, days=31)
    fill("reused")
    main(["cache", "prune"])
    manifests = [path.read_text() for path in cache.glob("*/*/trtllm-gate.json")]
    assert ["reused" in text for text in manifests] == [True, True]


def test_what_we_did_not_make_is_kept(cache):
    fill("1.0.0")
    (engine,), (run,) = cache.glob("engines/*/rank0.engine"), cache.glob("runs/*/run.json")
    shutil.copytree(engine.parent, cache / "engines/my-copy")
    mine = [run.with_name("notes"), cache / "runs/mine/run.json", cache / "environments/mine/x"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    main(["cache", "prune", "--days", "0"])
    assert all(path.exists() for path in [*mine, cache / "engines/my-copy/rank0.engine"])
    assert not any(path.exists() for path in (engine, run))


def test_old_runs_make_way_for_a_new_one(cache):
    fill("1.0.0")
    age(cache, days=8)
    new_run_folder(cache)
    assert {path.parent.name for path in folders(cache)} == {"engines", "environments"}
