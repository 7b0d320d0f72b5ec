"""scripts/checks/layout finds each kind of fault. scripts/lint runs it on this repository."""

import runpy

import pytest

from harness import ROOT, execute

SCRIPT = ROOT / "scripts" / "checks" / "layout"
faults = runpy.run_path(str(SCRIPT))["faults"]

LAYERS = {"part": ["low", "left", "high", "high/top"]}
SOUND = {
    "part/low/low.h": "",
    "part/left/left.h": '#include "low/low.h"',
    "part/high/a/a.h": '#include "high/b/b.h"\n#include "generated.h"',
    "part/high/b/b.h": '#include "left/left.h"',
    "part/high/top/top.h": '#include "high/a/a.h"',
    **{f"data/{number}": "" for number in range(40)},
}


def checkout(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    execute("git", "init", cwd=folder)
    execute("git", "add", ".", cwd=folder)
    return folder


def test_a_sound_tree_has_no_fault_and_untracked_files_do_not_count(tmp_path):
    checkout(tmp_path, SOUND)
    (tmp_path / "data" / "untracked").touch()
    assert list(faults(tmp_path, LAYERS)) == []


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("data/40", "", "data has 41 files"),
        ("part/new/x.c", "", "part/new is in no layer"),
        ("part/low/x.c", '\n#include "left/left.h"', "x.c:2 includes part/left/left.h, which is"),
        ("part/low/x.c", '#include "../left/left.h"', "in a higher layer"),
        ("part/high/x.c", '#include "top/top.h"', "in a higher layer"),
        ("part/high/b/x.c", '#include "high/a/a.h"', "these folders include each other"),
    ],
)
def test_one_more_file_is_a_fault(tmp_path, name, text, fault):
    assert fault in next(faults(checkout(tmp_path, SOUND | {name: text}), LAYERS))


def test_the_script_prints_its_faults_and_fails(tmp_path):
    output = execute(SCRIPT, checkout(tmp_path, SOUND | {"data/40": ""}), status=1).stdout
    assert "data has 41 files" in output and "analyzer/base has no sources" in output
