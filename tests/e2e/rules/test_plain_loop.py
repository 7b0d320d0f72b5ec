"""The categories of a loop's own code, line by line, and what must not change with them."""

import json
import re
from collections import defaultdict

import pytest

from harness import BUILD, PROGRAMS, TORCH, execute, record, stalltrace

PROGRAM = PROGRAMS / "rules/plain_loop.py"
FUNCTIONS = {
    "in_functions": "in_functions score validate evaluate follow decay shake",
    "in_variables": "in_variables",
    "without_modules": "without_modules",
}
LOOP_CATEGORIES = "category FORWARD\ncategory EVAL\ncategory CHECKPOINT\ncategory EMA\n"


def marked_lines(case):
    marked, function = {}, None
    for number, line in enumerate(PROGRAM.read_text().splitlines(), 1):
        if definition := re.match(r"def (\w+)", line):
            function = definition[1]
        if function in FUNCTIONS[case].split() and (mark := re.search(r"  # ([A-Z]+)$", line)):
            marked[number] = {mark[1]}
    return marked


def categories_by_line(recording, *rules):
    found = defaultdict(set)
    output = execute(BUILD / "tests" / "print_categories", recording.directory, *rules).stdout
    for line, category in map(str.split, output.splitlines()):
        found[int(line)].add(category)
    return found


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("loop"), TORCH["newest"], PROGRAM, "in_functions")


@pytest.mark.parametrize("release", ["newest", pytest.param("oldest", marks=pytest.mark.long)])
@pytest.mark.parametrize("case", FUNCTIONS)
def test_each_line_has_its_category(tmp_path, case, release):
    found = categories_by_line(record(tmp_path, TORCH[release], PROGRAM, case))
    marked = marked_lines(case)
    assert marked and {line: found[line] for line in marked} == marked


def test_the_names_change_no_finding_and_no_baseline(loop, tmp_path):
    """Declaring the categories turns the naming off, as it was before there was any."""
    rules = tmp_path / "own.rules"
    rules.write_text(LOOP_CATEGORIES)
    named, plain = loop.json(), loop.json("--rules", rules)
    assert named["categories"]["EMA"]["launches"] > 0 == plain["categories"]["EMA"]["launches"]
    assert {"EVAL", "CHECKPOINT"} < {finding["category"] for finding in named["findings"]}
    for report in named, plain:
        for finding in report["findings"]:
            del finding["category"], finding["category_rule"]
    assert named["findings"] == plain["findings"]
    stalltrace("baseline", loop.directory, "--rules", rules, "-o", tmp_path / "plain.json")
    baselines = tmp_path / "plain.json", loop.baseline()
    assert json.loads(baselines[0].read_text()) == json.loads(baselines[1].read_text())


def test_the_users_rules_are_final(loop, tmp_path):
    rules = tmp_path / "own.rules"
    rules.write_text("OPTIMIZER function follow\nsaving function decay\n")
    found, lines = categories_by_line(loop, rules), PROGRAM.read_text().splitlines()
    by_text = {lines[line - 1].split()[0]: categories for line, categories in found.items()}
    assert by_text["average.mul_(0.99)"] == {"OPTIMIZER"}
    assert by_text["parameter.mul_(0.999)"] == {"CHECKPOINT"}


def test_explain_gives_the_evidence(loop):
    text = loop.text("--explain", "--all")
    assert "Category: it belongs to a forward pass that feeds no backward pass" in text
    assert 'Category: "saving function save in torch/serialization.py"' in text
