"""The import verb: what it takes, what it refuses, and what it leaves behind."""

import gzip
import json
import random
import resource
import subprocess

import pytest

from harness import ROOT, STALLTRACE, execute, stalltrace
from profiles import Profile, import_files, imported, loop


def zstd(content, *options):
    command = ["zstd", "-c", *options]
    return subprocess.run(command, input=content, stdout=subprocess.PIPE, check=True).stdout


GOOD = loop(Profile.read).text().encode()
PACKED = gzip.compress(GOOD)
ZSTD = zstd(GOOD)
EVENTS = b'{"traceEvents":['

REFUSED = {
    "empty": (b"", "is empty"),
    "cut": (GOOD[:-1], "is truncated: its JSON stops"),
    "cut in a string": (GOOD[: GOOD.index(b"aten::")], "is truncated: its JSON stops"),
    "cut gzip": (PACKED[: len(PACKED) // 2], "is truncated: its gzip"),
    "cut checksum": (PACKED[:-3], "is truncated: its gzip"),
    "wrong checksum": (PACKED[:-8] + bytes(8), "is damaged"),
    "twice gzipped": (gzip.compress(PACKED), "compressed twice"),
    "cut zstd": (ZSTD[: len(ZSTD) // 2], "is truncated: its zstd"),
    "cut zstd checksum": (ZSTD[:-1], "is truncated: its zstd"),
    "cut second frame": (ZSTD + zstd(b" ")[:6], "is truncated: its zstd"),
    "wrong zstd checksum": (ZSTD[:-4] + bytes(4), "is damaged: zstd"),
    "garbage after zstd": (ZSTD + b"garbage", "is damaged: zstd"),
    "zstd of a cut file": (zstd(GOOD[:-1]), "is truncated: its JSON stops"),
    "zstd of nothing": (zstd(b""), "is empty"),
    "zstd twice": (zstd(ZSTD), "compressed twice"),
    "zstd window": (zstd(GOOD, "--long=28"), "window of over 128 MB"),
    "broken": (EVENTS + b'{"ts":,', "not valid JSON, at byte 23"),
    "unescaped": (EVENTS + b'{"name":"load "x""}', 'mend the file. Near: {"traceEvents":'),
    "two in one": (GOOD + GOOD, "trailing garbage"),
    "other JSON": (b'{"name": "package"}', "it has no traceEvents"),
    "array": (b"[1]", "it is an array"),
    "browser": (EVENTS + b'{"ph":"X","cat":"v8","ts":1}]}', "none of its events is an operator"),
    "deep": (EVENTS + b"[" * 10**6, "nested more than 64 deep"),
    "huge": (gzip.compress(EVENTS + b'"' + b"a" * (32 << 20), 1), "longer than 8 MB"),
    "text": (b"step 1: loss 0.5\n", "neither JSON nor a pickle"),
    "checkpoint": (b"PK\3\4" + bytes(30), "zip archive"),
    "our own": ((ROOT / "tests/traces/v1-1/host-0.trace").read_bytes(), "needs no import"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_by_its_cause_and_leaves_nothing(case, tmp_path):
    content, cause = REFUSED[case]
    (tmp_path / "input").write_bytes(content)
    error = stalltrace("import", "input", "-o", "out", cwd=tmp_path, status=2).stderr
    assert error.startswith("stalltrace: input ") and cause in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_diff_says_that_a_profile_needs_importing(tmp_path):
    (tmp_path / "trace.json.gz").write_bytes(PACKED)
    error = stalltrace("diff", "trace.json.gz", "trace.json.gz", cwd=tmp_path, status=2).stderr
    assert "run stalltrace import on it first" in error


def test_content_decides_and_a_pipe_will_do(tmp_path):
    (tmp_path / "plain.gz").write_bytes(GOOD)
    (tmp_path / "packed.json").write_bytes(gzip.compress(GOOD[:99]) + gzip.compress(GOOD[99:]))
    for name in "plain.gz", "packed.json":
        stalltrace("import", name, "-o", f"{name}.out", cwd=tmp_path)
    result = stalltrace("import", "-", input=GOOD.decode(), cwd=tmp_path)
    assert "Next: stalltrace report stalltrace-out" in result.stderr
    outputs = "plain.gz.out", "packed.json.out", "stalltrace-out"
    (report,) = {stalltrace("report", output, cwd=tmp_path).stdout for output in outputs}
    assert "sync-d2h-copy" in report


def test_zstd_is_read_whole_whatever_its_frames(tmp_path):
    # Longer than the reader's buffers, packed or not.
    padding = random.Random(0).randbytes(600_000).hex()
    text = loop(Profile.read, traceName=padding).text().encode()
    skipped = bytes.fromhex("502a4d18 02000000 abcd")
    forms = [text, zstd(text), skipped + zstd(text[:1]) + zstd(b"") + skipped + zstd(text[1:])]
    traces = set()
    for number, content in enumerate(forms):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "a.pt.trace.json.zst").write_bytes(content)
        stalltrace("import", ".", cwd=folder)
        traces.add((folder / "stalltrace-out/imported.trace").read_bytes())
    assert len(traces) == 1


def test_a_snapshot_may_be_packed_with_zstd(tmp_path):
    plain = ROOT / "tests/fuzz/seeds/native.pickle"
    (tmp_path / "memory.pickle.zst").write_bytes(zstd(plain.read_bytes()))
    memory = import_files(tmp_path / "packed", tmp_path).json()["memory"]
    assert memory["peak_bytes"] and memory == import_files(tmp_path / "b", plain).json()["memory"]


def test_wrong_arguments_are_named(tmp_path):
    (tmp_path / "nothing").mkdir()
    for name in "a.json", "b.json":
        (tmp_path / name).write_text(loop(distributedInfo={"rank": 2}).text())
    (tmp_path / "a.pftrace").write_bytes(b"\n\x02\x50\x01")
    for arguments, cause in (
        (["a.pftrace"], "Perfetto's format: export the profile as .json"),
        ([], "no file to import"),
        (["absent"], "cannot read absent: No such file"),
        (["nothing"], "nothing has no file that is named like"),
        (["a.json", "-o", "b.json"], "cannot write traces to b.json"),
        (["."], "./a.json and ./b.json both have rank 2"),
        (["a.json", ROOT / "tests/fuzz/seeds/native.pickle"], "separate directories"),
    ):
        assert cause in stalltrace("import", *arguments, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "stalltrace-out").exists()
    assert "stalltrace import" in stalltrace("report", "a.json", cwd=tmp_path, status=2).stderr


def test_an_earlier_recording_goes_only_when_the_new_one_is_whole(tmp_path):
    out = imported(tmp_path, loop()).directory
    (out / "mine.txt").touch()
    (tmp_path / "good").write_text(loop(distributedInfo={"rank": 0}).text())
    (tmp_path / "bad").write_bytes(GOOD[:-1])

    def contents():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before, command = contents(), [STALLTRACE, "import", "-o", out, "good"]
    assert "--overwrite" in execute(*command, cwd=tmp_path, status=2).stderr
    assert "truncated" in execute(*command, "bad", "--overwrite", cwd=tmp_path, status=2).stderr
    full = execute(*command, "--overwrite", cwd=tmp_path, status=2, preexec_fn=fill_disk)
    assert "cannot write" in full.stderr and contents() == before
    execute(*command, "--overwrite", cwd=tmp_path)
    assert contents().keys() == {"imported-0.trace", "mine.txt"}


def test_hostile_names_stay_text(tmp_path):
    secret = tmp_path / "secret.py"
    secret.write_text("password = 1\n")
    name = "</script><img src=x>\x1b[2J\n::error::%n" + "é" * 3000

    def body(profile):
        with profile.python(f"{secret}(1): {name}"), profile.range(name):
            profile.read(name)
            profile.launch(kernel=name)

    # The job is dated in the future, so that no source file here is newer than it.
    text = loop(body, baseTimeNanoseconds=4 * 10**18).text().encode().replace(b"%n", b"%n\xff")
    (tmp_path / "input").write_bytes(text)
    recording = import_files(tmp_path / "out", tmp_path / "input")
    outputs = [recording.text("--stacks", f"--format={form}") for form in ("text", "html", "json")]
    assert json.loads(outputs[2])["findings"][0]["function"].startswith(name[:30])
    assert "<img src=x>" not in outputs[1] and "\n::error" not in outputs[0]
    assert not any("\x1b" in output or "password" in output for output in outputs)
