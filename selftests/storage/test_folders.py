"""Only what the gate wrote is removed, and only when its replacement exists."""

import pytest

from trtllm_gate.records.run import Run, save_run
from trtllm_gate.storage.folders import EXTRA_FILES, MARKER, RUN_FILES, Earlier, reserve_files
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.walk import files_in

NAMES = (*RUN_FILES, *EXTRA_FILES)
OURS = {"run.json", "logs/test_a-0123abcd.log", "work/builds/a.log"}
THEIRS = {"api.zip", "perf/mine.csv", "perf.json", "logs/notes.txt", "notes.txt"}


def write(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def names_in(folder):
    return {str(path.relative_to(folder)) for path in files_in(folder)}


@pytest.fixture(params=[RUN_FILES, NAMES], ids=["today's marker", "the marker of 0.1.0"])
def folder(tmp_path, request):
    write(tmp_path, OURS | THEIRS)
    save_run(Run("sim", "", True, None, {}), tmp_path)
    (tmp_path / MARKER).write_text("\n".join(request.param))
    return tmp_path


def test_a_users_files_outlive_every_replacement(folder):
    for _ in range(2):
        earlier = Earlier(folder, NAMES)
        assert names_in(folder) == THEIRS | {f"earlier-1/{name}" for name in OURS}
        reserve_files(folder, RUN_FILES)
        write(folder, OURS)
        earlier.remove()
        assert names_in(folder) == THEIRS | OURS
    with pytest.raises(InputError, match="was not made by trtllm-gate"):
        reserve_files(folder, ["api.zip"])


def test_a_second_interruption_keeps_the_first_results(folder):
    record = (folder / "run.json").read_text()
    for _ in range(2):
        Earlier(folder, NAMES)
        reserve_files(folder, RUN_FILES)
        write(folder, ["run.json"])
    assert (folder / "earlier-1/run.json").read_text() == record


def test_putting_back(folder):
    record, earlier = (folder / "run.json").read_text(), Earlier(folder, NAMES)
    reserve_files(folder, RUN_FILES)
    write(folder, ["run.json", "logs/gw0-00000000.log"])
    earlier.put_back()
    assert names_in(folder) == OURS | THEIRS
    assert (folder / "run.json").read_text() == record


def test_linked_folders_are_listed_and_a_loop_ends(tmp_path):
    write(tmp_path, ["clips/a", "clips/.hidden", "elsewhere/deep/b"])
    (tmp_path / "clips/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "clips")
    (tmp_path / "clips/broken").symlink_to("nowhere")
    assert names_in(tmp_path / "clips") == {"a", "broken", "more/deep/b"}
