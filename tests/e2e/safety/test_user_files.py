"""Files of the user's that are named like ours are neither read nor touched."""

import json
import os
import shutil
import socket

import pytest

from harness import ROOT, Recording, notices, record, stalltrace

PROFILE = ROOT / "tests" / "fuzz" / "seeds" / "waits.profile"
RECORDERS_NAME = "host-1-0123456789abcdef.trace"

USERS_FILES = {
    "names.json": '{"version": 1, "names": ["cat", "dog"]}',
    "names-2.json": '{"modules":{"encoder":{"width":8}},"sources":{},"version":1}',
    "names-3.json": '{"modules":{"encoder',
    "names-4.json": "",
    "names-5.json": '{"modules":{},"sources":{},"version":1,"mine":true}',
    "names-later.json": '{"modules":{},"sources":{},"version":2}',
    f"names-{socket.gethostname()}.json": '["cat", "dog"]',
    "chrome.trace": '{"traceEvents": []}',
    "chrome.trace.new": "notes",
    "empty.trace": "",
    "short.trace": "STALL",
    "imported.trace": "mine",
}


def state_of(folder):
    """Each entry's identity, and its bytes if it has any."""
    return {
        path.name: (path.lstat().st_ino, path.is_file() and path.read_bytes())
        for path in folder.iterdir()
    }


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "traces").mkdir()
    for name, text in USERS_FILES.items():
        (folder / name).write_text(text)
    (tmp_path / "elsewhere").write_text("{}")
    for names, make in [
        (("names-6.json", "folder.trace"), os.mkdir),
        (("names-7.json", "pipe.trace"), os.mkfifo),
        (("names-8.json", "link.trace"), lambda path: path.symlink_to("../elsewhere")),
        (("names-9.json", "dangling.trace"), lambda path: path.symlink_to("../nothing")),
    ]:
        for name in names:
            make(folder / name)
    return folder


def test_run_records_and_overwrites_beside_them(c_loop, folder, tmp_path):
    before, program = state_of(folder), shutil.copy(c_loop, tmp_path)
    env = {"RANK": 0, "WORLD_SIZE": 2}  # so that names are saved for the host too
    assert "wrote 1 trace." in record(tmp_path, program, 13, env=env).result.stderr
    assert len(state_of(folder)) == len(before) + 3
    assert "--overwrite" in record(tmp_path, program, status=2).result.stderr
    recording = record(tmp_path, program, 14, options=["--overwrite"])
    os.unlink(program)

    report = recording.json()
    assert (report["steps"], report["ranks"], report["complete"]) == (14, 1, True)
    assert report["findings"][0]["function"] == "clip_gradients"
    assert notices(report) == {
        "foreign-file": "Left out: chrome.trace and 7 more are not stalltrace traces."
    }
    assert before.items() <= state_of(folder).items() and len(state_of(folder)) == len(before) + 2
    assert not (tmp_path / "nothing").exists()

    record(tmp_path, "true", options=["--overwrite"])
    assert state_of(folder) == before
    assert "chrome.trace and 7 more are not" in stalltrace("check", folder, status=2).stderr


def test_a_report_saves_its_names_beside_them(c_loop, folder, tmp_path):
    before = state_of(folder)
    recording = record(tmp_path / "other", program := shutil.copy(c_loop, tmp_path))
    shutil.copy(next(recording.directory.glob("*.trace")), folder)
    first = Recording(folder, None).json()
    os.unlink(program)
    assert Recording(folder, None).json() == first and first["complete"]
    assert before.items() <= state_of(folder).items()


def test_import_writes_beside_them(folder):
    before = state_of(folder)
    for options in [], ["--overwrite"]:
        stalltrace("import", "-o", folder, *options, PROFILE)
        assert before.items() <= state_of(folder).items()
        assert state_of(folder).keys() - before.keys() == {"imported.2.trace"}
    assert Recording(folder, None).json()["source"] == "profile"


def test_overwrite_removes_what_a_killed_job_or_a_failed_copy_left(c_loop, tmp_path):
    folder = record(tmp_path, c_loop).directory
    trace, names = next(folder.glob("*.trace")), folder / "names.json"
    (folder / RECORDERS_NAME).touch()
    (folder / f"{RECORDERS_NAME}.new").write_bytes(trace.read_bytes()[:3])
    (folder / "renamed.trace").write_bytes(trace.read_bytes()[:10])
    (folder / "names-cut.json").write_bytes(names.read_bytes()[:200])
    (folder / "names-tidied.json").write_text(json.dumps(json.loads(names.read_text()), indent=2))
    (folder / "link.trace").symlink_to(kept := shutil.copy(trace, tmp_path))
    record(tmp_path, "true", options=["--overwrite"])
    assert state_of(folder) == {} and os.path.getsize(kept) > 0


def test_a_file_with_the_recorders_name_and_other_bytes_stays_and_is_no_pass(c_loop, tmp_path):
    (tmp_path / "traces").mkdir()
    (zeroed := tmp_path / "traces" / RECORDERS_NAME).write_bytes(bytes(100))
    report = record(tmp_path, c_loop, options=["--overwrite"]).json()
    assert zeroed.read_bytes() == bytes(100) and not report["complete"]
    assert RECORDERS_NAME in notices(report)["unreadable-trace"]
