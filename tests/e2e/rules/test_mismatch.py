"""Which ranks collective-mismatch blames."""

import sys

import pytest

from harness import NCCL, PROGRAMS, ROOT, compile_c, findings_of, line_of, record, stalltrace

RANK = PROGRAMS / "rules/mismatched_rank.py"
USUAL, OTHER = (f"({RANK.relative_to(ROOT)}:{line_of(RANK, n)})" for n in ("# the us", "# other"))
FOUR, EIGHT = f"broadcast of 4 bytes {USUAL}", f"broadcast of 8 bytes {USUAL}"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    flags = ["-shared", "-fPIC", "-DLIBRARY", "-Wl,-soname,libnccl.so.2"]
    library = tmp_path_factory.mktemp("nccl") / "libnccl.so.2"
    compile_c(library, *flags, "-isystem", NCCL / "include", PROGRAMS / "mocks/nccl_calls.c")

    def run(calls):
        size = len(calls.split())
        script = f'for rank in $(seq 0 {size - 1}); do RANK=$rank WORLD_SIZE={size} "$@"; done; :'
        command = ["sh", "-c", script, "sh", sys.executable, "-S", RANK, library, *calls.split()]
        return record(tmp_path_factory.mktemp("job"), *command, null_device=False)

    return run


@pytest.mark.parametrize(
    ("calls", "ranks", "sides"),
    [
        ("4 8", "0-1", f"{FOUR} on rank 0; {EIGHT} on rank 1."),
        ("4 8 8 4", "0-3", f"{FOUR} on ranks 0, 3; {EIGHT} on ranks 1-2."),
        ("4 8 reduce", "0-2", f"{EIGHT} on rank 1; reduce of 4 bytes {OTHER} on rank 2."),
        ("4 4 8 end", "0-3", f"{FOUR} on ranks 0-1; {EIGHT} on rank 2; nothing more on rank 3."),
        ("end 4", "0-1", f"nothing more on rank 0; {FOUR} on rank 1."),
        ("4 type root", "0-2", f"of another type, on rank 1; {FOUR}, with another root, on rank 2"),
        ("4 4 8 fail", "0-2", f"{FOUR} on ranks 0-1; {EIGHT} on rank 2."),
        ("1 2 3 4 5 6", "0-5", f"{FOUR} on rank 3; and 2 more sides."),
    ],
    ids=lambda value: value if "(" not in value else "",
)
def test_with_no_majority_one_finding_shows_the_sides(job, calls, ranks, sides):
    (finding,) = findings_of(job(calls).json(), "collective-mismatch")
    assert (finding["severity"], finding["rank_list"]) == ("error", ranks)
    assert "no side has a majority" in finding["message"] and sides in finding["message"]


@pytest.mark.parametrize(
    ("calls", "odd"), [("8 4 4", "0"), ("4 8 4 8 4", "1, 3"), ("4 4 4 8 fail", "3")]
)
def test_a_majority_names_the_odd_ranks(job, calls, odd):
    (finding,) = findings_of(job(calls).json(), "collective-mismatch")
    assert finding["rank_list"] == odd
    assert f"{EIGHT} here, but {FOUR} on the others" in finding["message"]


def test_ranks_that_agree_or_were_never_heard_are_no_mismatch(job):
    for calls in "4 4", "4 fail":
        assert findings_of(job(calls).json(), "collective-mismatch") == []


def test_every_format_shows_both_sides_of_a_tie(job):
    folder = job("4 4 reduce reduce").directory
    for form in "text", "json", "markdown", "junit", "sarif", "github", "html":
        output = stalltrace("check", folder, "--format", form, status=1).stdout
        assert "on ranks 0-1; reduce of 4 bytes" in output and "on ranks 2-3" in output, form
        assert "only on rank" not in output.partition("<script>")[0], form
