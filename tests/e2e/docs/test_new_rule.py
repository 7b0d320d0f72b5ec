"""The rule in docs/contributing.md, added to the built analyzer as one file and one row."""

import json
import os
import re
import shlex

import pytest

from harness import BUILD, PROGRAMS, ROOT, SETUPS, STALLTRACE, execute

RULE = "huge-upload"
LOOP = """
data = torch.ones({floats}).pin_memory()
for x in batches:
    step(x)
    data.add_(1).cuda(non_blocking=True)
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Only the list of rules is compiled again, so nothing else can have been told of the rule."""
    folder = tmp_path_factory.mktemp("new_rule")
    page = (ROOT / "docs" / "contributing.md").read_text()
    (folder / "huge_upload.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    rows = (BUILD / "analyzer" / "rules" / "rule_rows.h").read_text()
    (folder / "rules").mkdir()
    (folder / "rules" / "rule_rows.h").write_text(rows.rstrip() + " ROW(huge_upload)\n")
    packages = ["glib-2.0", "jansson", "yajl", "zlib", "libzstd"]
    flags = shlex.split(execute("pkg-config", "--cflags", "--libs", *packages).stdout)
    includes = [f"-I{path}" for path in (folder, ROOT / "analyzer", ROOT / "preload")]
    sources = [folder / "huge_upload.c", ROOT / "analyzer" / "rules" / "rules.c"]
    built = [*(BUILD / "stalltrace.p").glob("*.o"), BUILD / "libanalyzer.a"]
    flags += ["-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-lbfd", "-liberty"]
    execute("cc", *includes, *sources, *built, *flags, "-o", folder / "stalltrace")
    return folder / "stalltrace"


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    def record(floats):
        folder = tmp_path_factory.mktemp("job")
        (folder / "train.py").write_text(LOOP.format(floats=floats))
        os.utime(folder / "train.py", (0, 0))
        command = [PROGRAMS / "docs/documented.py", folder / "train.py", 1]
        return SETUPS["null"].record(folder, *command).directory

    return {"small": record((4 << 20) - 1), "huge": record(4 << 20)}


def check(program, job, *options):
    result = execute(program, "check", job, "--format=json", *options, status=None)
    report = json.loads(result.stdout)
    changes = [(each["rule"], each["outcome"]) for each in report["gate"]["changes"]]
    return result.returncode, changes, report


@pytest.fixture(scope="module")
def baseline(program, jobs):
    path = program.with_name("baseline.json")
    execute(program, "baseline", jobs["small"], "-o", path)
    return path


def test_it_fires_with_its_own_texts_and_not_on_a_near_miss(program, jobs):
    assert check(program, jobs["small"])[2]["findings"] == []
    (finding,) = check(program, jobs["huge"])[2]["findings"]
    assert [finding[key] for key in ("rule", "severity", "line", "per_step", "fix")] == [
        RULE,
        "warning",
        5,
        1,
        "upload it in a narrower type.",
    ]


def test_explain_has_it(program):
    assert re.search(f"{RULE} +warning +Huge upload", execute(program, "explain").stdout)
    assert "One copy moves 16 MB" in execute(program, "explain", RULE).stdout


@pytest.mark.parametrize("name", ["text", "json", "markdown", "html", "junit", "sarif", "github"])
def test_it_fails_the_gate_in_every_format(program, jobs, baseline, name):
    result = execute(
        program, "check", jobs["huge"], "--baseline", baseline, "--format", name, status=1
    )
    assert RULE in result.stdout and "One copy moves 16 MB" in result.stdout
    if name == "sarif":
        (rule,) = json.loads(result.stdout)["runs"][0]["tool"]["driver"]["rules"]
        assert (rule["id"], rule["shortDescription"]["text"]) == (RULE, "Huge upload")


def test_the_config_can_name_it(program, jobs, baseline, tmp_path):
    config = tmp_path / "stalltrace.conf"
    config.write_text(f"budget {RULE} 0\n")
    assert check(program, jobs["huge"], "--config", config)[:2] == (
        1,
        [("budget", "regressed"), (RULE, "shown")],
    )
    config.write_text(f"accept {RULE} in *train.py because it is the input\n")
    status, changes, _ = check(program, jobs["huge"], "--baseline", baseline, "--config", config)
    assert status == 0 and (RULE, "accepted") in changes


def test_a_baseline_from_before_it_only_shows_it(program, jobs, tmp_path):
    execute(STALLTRACE, "baseline", jobs["huge"], "-o", tmp_path / "older.json")
    status, changes, report = check(program, jobs["huge"], "--baseline", tmp_path / "older.json")
    assert (status, changes) == (0, [(RULE, "shown")])
    assert [notice["kind"] for notice in report["notices"]] == ["older-baseline"]


def test_a_build_without_it_reads_its_baseline(program, jobs, tmp_path):
    execute(program, "baseline", jobs["huge"], "-o", tmp_path / "later.json")
    assert check(STALLTRACE, jobs["huge"], "--baseline", tmp_path / "later.json")[0] == 0
