import pytest

from distsec import InputError
from distsec.runs.folder import RunFolder
from distsec.runs.journal import Journal
from distsec.storage import Location


def test_a_journal_cut_at_any_byte_keeps_its_whole_entries_and_goes_on(tmp_path):
    file = tmp_path / "journal.jsonl"
    journal = Journal(Location.of(file))
    for n in range(3):
        journal.append("trial", {"n": n})
    content = file.read_bytes()
    for length in range(len(content) + 1):
        file.write_bytes(content[:length])
        Journal(Location.of(file)).append("trial", {"n": "next"})
        found = [entry["n"] for entry in Journal(Location.of(file)).entries("trial")]
        assert found == [*range(content[:length].count(b"\n")), "next"]


def test_a_damaged_journal_line_is_named(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"kind": "a", "value": {}}\nrubbish\n')
    with pytest.raises(InputError, match="line 2 is damaged"):
        Journal(Location.of(tmp_path / "journal.jsonl"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    file = Location.of(tmp_path / "result")
    file.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), file.writing() as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("result", b"old")]


def test_someone_elses_files_are_never_replaced(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="is no run folder"):
        RunFolder(str(tmp_path), "tune").check(overwrite=True)


def test_overwriting_spares_other_files_and_at_first_the_old_model(tmp_path):
    folder = RunFolder(str(tmp_path), "tune")
    folder.begin({}, [], fresh=True)
    folder.finish({}, "")
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="holds a run of `tune`"):
        RunFolder(str(tmp_path), "assess").check(overwrite=True)
    folder.begin({}, [], fresh=True)
    assert {file.name for file in tmp_path.iterdir()} == {"config.json", "model", "notes.txt"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    first, second = (RunFolder(str(tmp_path), "tune") for _ in range(2))
    with first.claimed(), pytest.raises(InputError, match="Another run"), second.claimed():
        pass


def finished(folder, command="tune", **options):
    run = RunFolder(str(folder), command)
    with run.claimed():
        run.begin({"data": [], **options}, [], fresh=True)
        run.finish({}, "")
    return run


def test_a_run_that_finished_while_another_read_is_not_replaced(tmp_path):
    late = RunFolder(str(tmp_path), "tune")
    late.check(overwrite=False)
    finished(tmp_path)
    with pytest.raises(InputError, match="finished run"), late.claimed():
        pass


def test_a_file_that_only_another_command_writes_is_the_users(tmp_path):
    (tmp_path / "windows.csv").write_text("mine")
    RunFolder(str(tmp_path), "tune").check(overwrite=False)
    finished(tmp_path)
    assert (tmp_path / "windows.csv").read_text() == "mine"


def test_resuming_with_another_list_of_numbers_names_both(tmp_path):
    with pytest.raises(InputError, match="--nodes 1,2, not --nodes 1,4"):
        finished(tmp_path, "scale", nodes=[1, 2]).resumes({"data": [], "nodes": [1, 4]}, [], set())
