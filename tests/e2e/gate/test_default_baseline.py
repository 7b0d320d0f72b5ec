"""Which baseline `check` uses when none is named."""

import json
import sys
from pathlib import Path

import pytest

from harness import PROGRAMS, record, stalltrace
from readers import read_sarif

NAME = "stalltrace-baseline.json"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Traces with no error, with one, and with that one twice as often."""
    job = sys.executable, "-S", PROGRAMS / "gate/gated.py"
    return [
        record(tmp_path_factory.mktemp("run"), *job, f"uploads={count}").directory
        for count in range(3)
    ]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: stalltrace(*arguments, cwd=tmp_path, **options)


def test_check_reads_what_baseline_wrote(runs, here):
    def baseline_used(*arguments, status=0):
        report = json.loads(here("check", *arguments, "--format=json", status=status).stdout)
        return report["gate"]["baseline"]

    assert baseline_used(runs[1], status=1) is None
    assert here("baseline", runs[1]).stderr.endswith("gate with: stalltrace check\n")
    assert baseline_used(runs[1]) == NAME
    assert baseline_used(runs[1], "--baseline", runs[0], status=1) == str(runs[0])
    assert baseline_used(runs[1], "--no-baseline", status=1) is None
    assert (
        here("report", runs[1]).stdout == here("check", runs[1], "--no-baseline", status=1).stdout
    )


def test_every_format_names_the_baseline(runs, here):
    here("baseline", runs[0])
    for format in "text", "github", "markdown":
        assert NAME in here("check", runs[2], "--format", format, status=1).stdout.splitlines()[0]
    for format in "junit", "html":
        assert NAME in here("check", runs[2], "--format", format, "-o", "-", status=1).stdout
    run = read_sarif(here("check", runs[2], "--format=sarif", status=1).stdout)
    assert run["properties"]["baseline"] == NAME


def test_the_command_that_check_prints_updates_it(runs, here):
    here("baseline", runs[1])
    command = json.loads(here("check", runs[0], "--format=json").stdout)["gate"]["update_command"]
    assert command == f"stalltrace baseline {runs[0]}"
    here(*command.split()[1:])
    here("check", runs[1], status=1)


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path, _: path.symlink_to("gone.json"), "a link to a file that is not there"),
        (lambda path, _: path.symlink_to(path), "Too many levels of symbolic links"),
        (lambda path, _: path.write_text("{\n<<<<<<< HEAD\n"), "merge conflict"),
        (lambda path, _: path.touch(), "Make the baseline again"),
        (lambda path, _: path.mkdir(), "Is a directory"),
        (lambda path, traces: path.symlink_to(traces), "Is a directory"),
    ],
)
def test_one_that_cannot_be_read_is_an_error(runs, here, make, cause):
    make(Path(NAME), runs[0])
    refusal = here("check", runs[0], status=2)
    assert NAME in refusal.stderr and cause in refusal.stderr and not refusal.stdout
    here("check", runs[0], "--no-baseline")


def test_a_report_is_not_written_over_it(runs, here):
    here("baseline", runs[0])
    saved = Path(NAME).read_text()
    assert "over the baseline" in here("check", runs[0], "-o", f"./{NAME}", status=2).stderr
    assert Path(NAME).read_text() == saved


def test_the_two_options_exclude_each_other(runs, here):
    refusal = here("check", runs[0], "--no-baseline", "--baseline", runs[0], status=2)
    assert "not both" in refusal.stderr
