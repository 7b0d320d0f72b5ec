"""Under a torch function mode or another override, work is placed at the line that asked for it."""

from contextlib import ExitStack

import pytest

from harness import PROGRAMS, ZEROS, line_of, named, record
from profiles import imported, loop

MODES = PROGRAMS / "recorder/modes.py"
WAYS = 7  # once with no override, and once under each of six


def test_a_recording_places_waits_at_the_callers_line_and_a_handlers_own_in_it(torch, tmp_path):
    report = record(tmp_path, torch, MODES, env=ZEROS).json()
    assert {f["file"] for f in report["findings"]} == {"tests/programs/recorder/modes.py"}
    assert {(f["line"], f["operation"], f["per_step"]) for f in report["findings"]} == {
        (line_of(MODES, "tensor.sum().item()"), "item", WAYS),
        (line_of(MODES, "tensor.cpu()"), "cpu", WAYS),
        (line_of(MODES, "tensor[mask]"), "__getitem__", WAYS),
        (line_of(MODES, "tensor.copy_("), "copy_", WAYS),
        (line_of(MODES, "2 in tensor"), named("Tensor.__contains__"), WAYS),
        (line_of(MODES, "binary_cross_entropy"), "tolist", WAYS),
        (line_of(MODES, "if tensor.sum()"), "__bool__", WAYS),
        (line_of(MODES, "the function mode's own"), "tolist", 1),
        (line_of(MODES, "the dispatch mode's own"), "item", 1),
    }


def method(name):
    return f"<built-in method {name} of Tensor object at 0x7cc1559c5310>"


@pytest.mark.parametrize(
    ("asked", "file", "called", "operator", "place", "operation"),
    [
        ("item", "torch/utils/_device.py", "item", "aten::item", "step", "item"),
        ("item", "modes.py", "item", "aten::item", "step", "item"),
        (None, "modes.py", None, "aten::index", "step", "__getitem__"),
        (None, "modes.py", "__bool__", "aten::is_nonzero", "step", "__bool__"),
        ("mul", "modes.py", "item", "aten::item", "__torch_function__", "item"),
        (None, "modes.py", "item", "aten::item", "__torch_function__", "item"),
    ],
)
def test_a_profile_does_the_same(asked, file, called, operator, place, operation, tmp_path):
    def body(profile):
        names = ["train.py(9): step", asked and method(asked)]
        names += [f"{file}(100): __torch_function__", called and method(called)]
        with ExitStack() as frames:
            for name in filter(None, names):
                frames.enter_context(profile.python(name))
            profile.read(operator)

    (finding,) = imported(tmp_path, loop(body)).json()["findings"]
    assert (finding["function"], finding["operation"]) == (place, operation)
