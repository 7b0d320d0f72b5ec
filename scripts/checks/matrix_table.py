"""Prints the table of scripts/checks/matrix, from the JUnit file of each cell: FOLDER CELL..."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Outcome:
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: Counter[str] = field(default_factory=Counter)


def reason(element: ElementTree.Element) -> str:
    return element.get("message", "").partition("\n")[0][:160]


def read_outcome(path: Path) -> Outcome:
    outcome = Outcome()
    for case in ElementTree.parse(path).iter("testcase") if path.exists() else []:
        if faults := case.findall("failure") + case.findall("error"):
            outcome.failures.append(f"{case.get('name')}: {reason(faults[0])}")
        elif skips := case.findall("skipped"):
            outcome.skips[reason(skips[0])] += 1
        else:
            outcome.passed += 1
    if outcome == Outcome():
        outcome.failures.append("no test ran")
    return outcome


def main(folder: Path, cells: list[str]) -> None:
    outcomes = {cell: read_outcome(folder / f"{cell}.xml") for cell in cells}
    print("\n| cell | passed | failed | skipped |\n|---|---|---|---|")
    for cell, each in outcomes.items():
        print(f"| {cell} | {each.passed} | {len(each.failures)} | {each.skips.total()} |")
    print()
    for cell, each in outcomes.items():
        for failure in each.failures:
            print(f"{cell} failed {failure}")
        for why, count in each.skips.items():
            print(f"{cell} skipped {count}: {why}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
