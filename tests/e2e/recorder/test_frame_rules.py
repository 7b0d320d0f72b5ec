"""The recorder's reading of unwind tables, against readelf's, for every row of real libraries."""

import re
from pathlib import Path

import pytest

from harness import STALLTRACE, execute


def rows_of(library):
    """Yield each address at which a function's rules change, with its rule for each register."""
    dump = execute("readelf", "--debug-dump=frames-interp,no-follow-links", library).stdout
    for entry in dump.split("\n\n"):
        title, *lines = entry.strip().splitlines() or [""]
        if " FDE " in title and lines:
            end = int(title.rpartition("..")[2], 16)
            rows = {line[:16]: re.sub(r" \(\w+\)", "", line).split() for line in lines[1:]}
            for address, row in rows.items():
                if int(address, 16) < end:
                    yield address, dict(zip(lines[0].split(), row, strict=True))


def expected_rule(row):
    """The rule that the recorder should read, or None for one that compilers rarely make."""
    top, bp = re.fullmatch(r"(r[sb]p)\+(\d+)", row["CFA"]), row.get("rbp", "u")
    saved = re.fullmatch(r"c-(\d+)|u|s", bp)
    if row["ra"] == "u":
        return "outermost 0 0"
    if top and saved and row["ra"] == "c-8" and int(top[2]) % 8 == 0:
        return f"{top[1]} {top[2]} {saved[1] or 0}"
    return None


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6"])
def test_every_row_agrees_with_readelf(name):
    library = Path(execute("cc", f"-print-file-name={name}").stdout.strip()).resolve()
    addresses, rows = zip(*rows_of(library), strict=True)
    program = STALLTRACE.parent / "tests" / "print_frame_rules"
    found = execute(program, library, input="\n".join(addresses)).stdout.splitlines()
    usual = 0
    for address, row, rule in zip(addresses, rows, found, strict=True):
        if expected := expected_rule(row):
            assert rule == expected, (address, row)
            usual += 1
        else:
            is_realigned = rule.startswith("realigned") and row["CFA"] == row["rbp"] == "exp"
            assert rule.startswith("unusual") or is_realigned, (address, row)
    assert usual > 10_000 and usual > 0.99 * len(rows)
