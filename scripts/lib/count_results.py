"""Print one closing line for the Check (TAP) and pytest (JUnit) results in a folder."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: Path) -> None:
    lines = [line for tap in folder.glob("*.tap") for line in tap.read_text().splitlines()]
    passed = sum(line.startswith("ok ") for line in lines)
    failed = sum(line.startswith("not ok ") for line in lines)
    skipped = 0
    for case in ElementTree.parse(folder / "e2e.xml").iter("testcase"):
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed += 1
        elif "skipped" in outcomes:
            skipped += 1
        else:
            passed += 1
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
