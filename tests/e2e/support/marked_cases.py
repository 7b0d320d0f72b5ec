"""Programs of cases, whose lines say which reads are of uncomputed memory: `# marked: CAUSE`."""

import re

from harness import notices, record, results


def marked_lines(program, cases):
    marked, function = {}, None
    for number, line in enumerate(program.read_text().splitlines(), 1):
        if definition := re.match(r"def (\w+)", line):
            function = definition[1]
        if function in cases and (cause := line.partition("  # marked: ")[2]):
            marked[number] = cause
    return marked


def run_marked_cases(program, tmp_path, python, cases, env):
    """Runs the cases, and checks that just the marked lines read uncomputed memory."""
    recording = record(tmp_path, python, program, *cases, env=env | {"OMP_NUM_THREADS": 1})
    report = recording.json()
    assert "unimplemented-call" not in notices(report)
    marked = marked_lines(program, cases)
    reads = sorted((read["line"], read["cause"]) for read in report["uncomputed_reads"])
    assert [line for line, _ in reads] == list(marked)
    assert all(cause.startswith(marked[line]) for line, cause in reads), reads
    return results(recording)[0]
