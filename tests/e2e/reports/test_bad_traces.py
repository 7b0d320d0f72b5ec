import json
import struct

import pytest

from harness import notices, record, stalltrace


@pytest.fixture(scope="module")
def whole(c_loop, tmp_path_factory):
    recording = record(tmp_path_factory.mktemp("whole"), c_loop, "30")
    return next(recording.directory.glob("*.trace")).read_bytes()


BAD = "host-1-0123456789abcdef.trace"  # as the recorder names them
DAMAGE = {
    "empty": (lambda trace: b"", "is empty"),
    "header": (lambda trace: trace[:10], "is truncated inside its header"),
    "first-record": (lambda trace: trace[:22], "is truncated before its first record"),
    "foreign": (lambda trace: b'{"traceEvents": []}', "is not a stalltrace trace"),
    "newer": (
        lambda trace: trace[:8] + struct.pack("<I", 99) + trace[12:],
        "has format version 99, which is newer",
    ),
}


@pytest.mark.parametrize("verb", ["report", "check"])
def test_a_missing_or_empty_directory(tmp_path, verb):
    assert "No such file or directory" in stalltrace(verb, tmp_path / "none", status=2).stderr
    assert f"no trace files in {tmp_path}" in stalltrace(verb, tmp_path, status=2).stderr


@pytest.mark.parametrize("kind", DAMAGE)
def test_an_unreadable_trace_is_named_and_the_others_are_reported(whole, tmp_path, kind):
    damage, cause = DAMAGE[kind]
    message = f"{BAD} {cause}"
    (tmp_path / BAD).write_bytes(damage(whole))
    assert message in stalltrace("check", tmp_path, status=2).stderr

    (tmp_path / "good.trace").write_bytes(whole)
    report = json.loads(stalltrace("report", tmp_path, "--format", "json").stdout)
    assert message in notices(report)["unreadable-trace"]
    assert (report["complete"], report["steps"], len(report["findings"])) == (False, 30, 3)


def test_a_truncated_trace_is_reported_as_far_as_it_goes(whole, tmp_path):
    (tmp_path / "cut.trace").write_bytes(whole[:-1])
    assert "Incomplete: cut.trace is truncated after byte" in stalltrace("report", tmp_path).stdout
    (tmp_path / "cut.trace").write_bytes(whole[: len(whole) * 3 // 4])
    report = json.loads(stalltrace("report", tmp_path, "--format", "json").stdout)
    assert 12 < report["steps"] < 30 and not report["complete"]
    assert report["findings"][0]["function"] == "clip_gradients"


def test_an_incomplete_trace_with_no_error_does_not_pass(whole, tmp_path):
    rules = tmp_path / "accept.rules"
    rules.write_text("exempt function clip_gradients")
    (tmp_path / "a.trace").write_bytes(whole)
    assert stalltrace("check", tmp_path, "--rules", rules).stdout.startswith("PASS")
    (tmp_path / "a.trace").write_bytes(whole[:-4])
    result = stalltrace("check", tmp_path, "--rules", rules, status=3)
    assert result.stdout.startswith("INCONCLUSIVE")
