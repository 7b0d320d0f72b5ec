"""Our syncs against those that torch.cuda.set_sync_debug_mode sees in the same process."""

import json
from collections import Counter

import pytest

from harness import PROGRAMS, ROOT, line_of, record

SNIPPETS = PROGRAMS / "recorder/snippets.py"
SYNC_RULES = {"sync-h2d-copy", "sync-d2h-copy", "explicit-sync"}


@pytest.fixture(scope="module")
def recorded(any_torch, tmp_path_factory):
    recording = record(tmp_path_factory.mktemp("snippets"), any_torch, SNIPPETS)
    return json.loads(recording.result.stdout), recording.json()


def place(path, line):
    return f"{path.rpartition('/site-packages/')[2].removeprefix(f'{ROOT}/')}:{line}"


def test_every_sync_agrees_in_count_file_and_line(recorded):
    oracle, report = recorded
    expected = Counter()
    for syncs in oracle.values():
        expected.update({place(*where.rsplit(":", 1)): count for where, count in syncs.items()})
    # The oracle names the innermost Python frame, even where that is a wrapper.
    ours = Counter()
    for finding in report["findings"]:
        if finding["rule"] in SYNC_RULES:
            frame = next(frame for frame in finding["stack"] if frame["kind"] == "python")
            ours[place(frame["file"], frame["line"])] += finding["per_step"]
    assert ours == expected
    assert report["per_step"]["syncs"] == expected.total()
    assert sum(bool(syncs) for syncs in oracle.values()) >= 25


def test_the_near_misses_are_quiet_and_the_rest_are_not(recorded):
    oracle, _ = recorded
    quiet = {name for name, syncs in oracle.items() if not syncs}
    quiet.discard("assign_scalar")  # newer releases do this with a kernel
    assert quiet == {name for name in oracle if name.startswith("quiet_")}


def test_findings_are_placed_in_the_snippets_not_in_wrappers(recorded):
    _, report = recorded
    assert {finding["file"] for finding in report["findings"]} == {
        "tests/programs/recorder/snippets.py"
    }


@pytest.mark.parametrize(
    ("source", "rule", "operation", "advice"),
    [
        ('pageable.to("cuda"),', "sync-h2d-copy", "to", "non_blocking=True"),
        ("torch.tensor(0.0, ", "sync-h2d-copy", "tensor", "torch.full"),
        ("t[[1, 2]]", "sync-h2d-copy", "__getitem__", "slice"),
        ("t[[0, 1]] = t[2:]", "sync-h2d-copy", "__setitem__", "fill_"),
        ("lambda: t[mask]", "sync-d2h-copy", "__getitem__", "masked_fill"),
        ("if t.sum() > 0", "sync-d2h-copy", "__bool__", "torch.where"),
        ("torch.bincount", "sync-d2h-copy", "bincount", "scatter_add_"),
        ("t.repeat_interleave(ints)", "sync-d2h-copy", "repeat_interleave", "output_size"),
        ("parameter.norm().item()", "sync-d2h-copy", "item", "_foreach_norm"),
        (".prod(0)", "sync-d2h-copy", "ProdBackward1", "fixed shape"),
    ],
)
def test_the_operation_and_fix_fit_the_case(recorded, source, rule, operation, advice):
    line = line_of(SNIPPETS, source)
    (finding,) = [f for f in recorded[1]["findings"] if f["line"] == line]
    assert (finding["rule"], finding["operation"]) == (rule, operation)
    assert advice in finding["fix"]


def test_a_hook_on_the_autograd_thread_is_traced_to_its_backward_call(recorded):
    (finding,) = [f for f in recorded[1]["findings"] if f["function"] == "hook"]
    assert (finding["category"], finding["in_hook"]) == ("BACKWARD", True)
    assert "sync_in_tensor_hook" in [frame["function"] for frame in finding["stack"]]
