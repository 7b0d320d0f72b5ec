"""The gate as Markdown, JUnit, SARIF and GitHub annotations, and hostile names in every format."""

import json
import os
import re
import runpy
import shutil
import sys
import unicodedata
from urllib.parse import unquote_to_bytes

import pytest

from harness import PROGRAMS, line_of, record, stalltrace
from readers import NO_SERVICE, Rendered, read_commands, read_junit, read_sarif

PYTHON = [sys.executable, "-S"]
GATED = PROGRAMS / "gate/gated.py"
UPLOAD, READ = line_of(GATED, "# the upload"), line_of(GATED, "# the read")
NAMES = runpy.run_path(PROGRAMS / "reports/hostile_names.py")["NAMES"]
OWN_TAGS = {"h3", "h4", "p", "code", "pre", "strong", "blockquote", "ul", "li", "sub"}
OWN_TAGS |= {"details", "summary", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.fixture(autouse=True)
def no_service(monkeypatch):
    for name in NO_SERVICE:
        monkeypatch.delenv(name, raising=False)


class Checkout:
    """A repository, whose jobs run in its folder `sub`."""

    def __init__(self, root):
        self.root, self.folder = root, root / "sub"
        (root / ".git").mkdir()
        self.folder.mkdir()
        shutil.copy2(GATED, self.folder / "train.py")

    def record(self, name, *plan, program="train.py", **keywords):
        if not (self.folder / name).exists():
            record(self.folder / name, *PYTHON, program, *plan, cwd=self.folder, **keywords)
        return f"{name}/traces"

    def run(self, *plan, **keywords):
        return self.record("run " + " ".join(plan).replace("/", "-"), *plan, **keywords)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (1, 1))
        return name

    def baseline(self, traces, name):
        stalltrace("baseline", traces, "-o", name, cwd=self.folder)
        return name

    def check(self, format, traces, *options, status=1):
        arguments = ["check", traces, "--format", format, *options]
        return stalltrace(*arguments, cwd=self.folder, status=status).stdout


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def against_clean(repo):
    return "--baseline", repo.baseline(repo.run(), "clean.json")


@pytest.fixture(scope="module")
def against_bug(repo):
    return "--baseline", repo.baseline(repo.run("uploads=1"), "bug.json")


def spot(result):
    (location,) = result["locations"]
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def spots(commands):
    return [(each["level"], each.get("file"), int(each.get("line", 0))) for each in commands]


def test_one_cause_is_one_remark_at_its_line(repo, against_clean):
    config = "--config", repo.write("budget.conf", "budget syncs 0\n")
    arguments = repo.run("uploads=1"), *against_clean, *config

    log = repo.check("github", *arguments)
    assert log.startswith(repo.check("text", *arguments))
    (annotation,) = read_commands(log)
    assert spots([annotation]) == [("error", "sub/train.py", UPLOAD)]
    for part in "New sync-h2d-copy", "Fix: ", "stalls rose from 0 to 1", "over the budget of 0":
        assert part in annotation["text"]

    assert read_junit(repo.check("junit", *arguments)) == {
        "the run is conclusive": ("Passed", None),
        "sync-h2d-copy (cudaMemcpy) in train.py:clip": ("Failure", annotation["text"]),
    }
    run = read_sarif(repo.check("sarif", *arguments))
    (result,) = run["results"]
    assert (result["level"], result["baselineState"]) == ("error", "new")
    assert spot(result) == ("sub/train.py", UPLOAD)
    assert run["tool"]["driver"]["rules"][0]["shortDescription"]["text"].startswith("Blocking copy")

    page = Rendered(repo.check("markdown", *arguments))
    assert page.unfolded.startswith("❌ stalltrace FAIL: 3 regressions")
    for part in f"sub/train.py:{UPLOAD} in clip", "# the upload", "Fix:", "over the budget of 0":
        assert part in page.unfolded
    assert ["❌ worse", "stalls", "0", "1", ""] in page.rows
    assert ["not gated", "syncs", "0", "1", "+1 in clip (train.py)"] in page.rows


def test_separate_causes_stay_apart(repo, against_clean):
    traces = repo.run("reads=1", "more_reads=1", "copies=2", "apart=1")
    config = repo.write("apart.conf", "tolerance d2d_copies 0\n")
    arguments = traces, *against_clean, "--config", config
    annotations = read_commands(repo.check("github", *arguments))
    lines = [READ, line_of(GATED, "# another read"), line_of(GATED, "# the copy")]
    assert [spot for spot in spots(annotations) if spot[1] == "sub/train.py"] == [
        ("error", "sub/train.py", line) for line in lines
    ]
    assert "d2d_copies rose" in annotations[-1]["text"] and "Fix: " in annotations[-1]["text"]
    results = read_sarif(repo.check("sarif", *arguments))["results"]
    assert len({str(result["partialFingerprints"]) for result in results}) == len(annotations)
    assert len(read_junit(repo.check("junit", *arguments))) == len(annotations) + 1


def test_a_count_with_no_place_is_put_in_the_baseline(repo, against_clean):
    baseline = json.loads((repo.folder / against_clean[1]).read_text())
    baseline["per_step"]["memsets"] = 0
    path = repo.write("placeless.json", json.dumps(baseline))
    config = repo.write("placeless.conf", "tolerance memsets 0\n")
    arguments = repo.run(), "--baseline", path, "--config", config
    assert spots(read_commands(repo.check("github", *arguments))) == [("error", None, 0)]
    (result,) = read_sarif(repo.check("sarif", *arguments))["results"]
    assert spot(result) == ("sub/placeless.json", 1)


def test_an_improvement_comes_with_its_command(repo, against_bug):
    arguments = repo.run(), *against_bug
    command = "stalltrace baseline 'run /traces' -o bug.json"
    page = Rendered(repo.check("markdown", *arguments, status=0))
    assert page.unfolded.startswith("✅ stalltrace PASS")
    assert "sync-h2d-copy is gone" in page.unfolded and command + "\n" in page.code
    (notice,) = read_commands(repo.check("github", *arguments, status=0))
    assert notice["level"] == "notice" and notice["text"].endswith(command)
    cases = read_junit(repo.check("junit", *arguments, status=0))
    assert {kind for kind, _ in cases.values()} == {"Passed"}
    assert read_sarif(repo.check("sarif", *arguments, status=0))["results"] == []


def test_a_result_keeps_its_fingerprint(repo, against_clean, against_bug, tmp_path):
    moved = Checkout(tmp_path)
    moved.write("train.py", "# a comment\n" * 5 + GATED.read_text())
    known = repo.folder / against_bug[1]
    logs = [
        repo.check("sarif", repo.run("uploads=1")),
        repo.check("sarif", repo.run("uploads=1"), *against_clean),
        repo.check("sarif", repo.run("uploads=2", "apart=1"), *against_bug),
        moved.check("sarif", moved.run("uploads=1"), "--baseline", known, status=0),
    ]
    results = [result for log in logs for result in read_sarif(log)["results"]]
    assert [(each.get("baselineState"), each["level"], spot(each)[1]) for each in results] == [
        (None, "error", UPLOAD),
        ("new", "error", UPLOAD),
        ("updated", "error", UPLOAD),
        ("unchanged", "warning", UPLOAD + 5),
    ]
    assert len({str(result["partialFingerprints"]) for result in results}) == 1
    assert read_commands(repo.check("github", repo.run("uploads=1"), *against_bug, status=0)) == []


def test_an_accepted_finding_shows_its_reason(repo):
    reason = "@octocat said so in #12, GH-12 and www.example.com | <b>"
    config = repo.write("accept.conf", f"accept sync-h2d-copy in train.py:clip because {reason}\n")
    arguments = repo.run("uploads=1"), "--config", config
    (result,) = read_sarif(repo.check("sarif", *arguments, status=0))["results"]
    (suppression,) = result["suppressions"]
    assert result["level"] == "note" and reason.startswith(suppression["justification"])
    cases = read_junit(repo.check("junit", *arguments, status=0))
    assert [kind for kind, _ in cases.values()] == ["Passed", "Skipped"]
    assert read_commands(repo.check("github", *arguments, status=0)) == []
    page = Rendered(repo.check("markdown", *arguments, status=0))
    assert "@octocat" in page.code and not re.search("[@#]|GH-", page.prose) and not page.links


@pytest.mark.parametrize("plan", ["steps=5", "kill=1"])
def test_an_inconclusive_run_never_looks_like_a_pass(repo, against_bug, plan):
    arguments = repo.run(plan, status=None), *against_bug
    page = Rendered(repo.check("markdown", *arguments, status=3))
    assert page.unfolded.startswith("⚠️ stalltrace INCONCLUSIVE") and "✅" not in page.unfolded
    (annotation,) = read_commands(repo.check("github", *arguments, status=3))
    assert (annotation["level"], annotation["title"]) == ("error", "stalltrace: inconclusive")
    assert annotation["text"].splitlines()[0] in page.unfolded
    assert read_junit(repo.check("junit", *arguments, status=3)) == {
        "the run is conclusive": ("Error", annotation["text"])
    }
    run = read_sarif(repo.check("sarif", *arguments, status=3))
    assert not run["invocations"][0]["executionSuccessful"]
    assert [(each["ruleId"], each["level"], spot(each)) for each in run["results"]] == [
        ("inconclusive", "error", ("sub/bug.json", 1))
    ]


def test_two_baselines_are_compared_in_every_format(repo, against_clean, against_bug):
    def diff(format):
        words = ["diff", against_clean[1], against_bug[1], "--format", format]
        return stalltrace(*words, cwd=repo.folder).stdout

    assert "train.py in clip" in Rendered(diff("markdown")).unfolded
    assert [kind for kind, _ in read_junit(diff("junit")).values()] == ["Passed", "Failure"]
    assert [result["ruleId"] for result in read_sarif(diff("sarif"))["results"]] == [
        "sync-h2d-copy"
    ]
    assert "At train.py in clip" in read_commands(diff("github"))[0]["text"]


def test_the_markdown_report_is_the_whole_report(repo):
    traces = repo.run("uploads=1", "reads=1/10", "calls=2", options=["--count", "helper"])
    text = stalltrace("report", traces, cwd=repo.folder).stdout
    markdown = stalltrace("report", traces, "--format=markdown", "--stacks", cwd=repo.folder).stdout
    page = Rendered(markdown)
    tables = [part for part in text.strip().split("\n\n")[1:] if not re.match("error|note", part)]
    assert len(tables) == 3 and all(table + "\n" in page.code for table in tables)
    assert f"sub/train.py:{READ}" in page.code and "sync-d2h-copy" not in page.unfolded
    assert "Stack, innermost first" in page.unfolded and "No kernel ran" in page.unfolded


def test_paths_start_at_the_repository(repo, monkeypatch, tmp_path):
    traces = repo.folder / repo.run("uploads=1")

    def path(cwd, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            log = stalltrace("check", traces, "--format=github", cwd=cwd, status=1).stdout
        return read_commands(log)[0].get("file")

    (tmp_path / "link").symlink_to(repo.root)
    assert path(tmp_path, GITHUB_WORKSPACE=tmp_path / "link") == "sub/train.py"
    assert path(tmp_path, CI_PROJECT_DIR=repo.folder) == "train.py"
    assert path(repo.folder, GITHUB_WORKSPACE=repo.root.parent) == "sub/train.py"
    assert path(tmp_path) is None
    # As when the job ran in a container.
    (tmp_path / "other").mkdir()
    assert path(Checkout(tmp_path / "other").folder) == "sub/train.py"


def test_markdown_links_to_the_commit(repo, monkeypatch):
    def links(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Rendered(repo.check("markdown", repo.run("uploads=1"))).links

    assert links(CI_PROJECT_URL="https://lab.invalid/a/b", CI_COMMIT_SHA="abc") == [
        f"https://lab.invalid/a/b/-/blob/abc/sub/train.py#L{UPLOAD}"
    ]
    assert links(
        GITHUB_SERVER_URL="https://hub.invalid", GITHUB_REPOSITORY="a/b", GITHUB_SHA="abc"
    ) == [f"https://hub.invalid/a/b/blob/abc/sub/train.py#L{UPLOAD}"]


def test_a_finding_in_a_package_points_at_the_caller(tmp_path):
    repo = Checkout(tmp_path)
    packages = "venv/lib/site-packages"
    repo.write(f"{packages}/library/loop.py", GATED.read_text())
    repo.write("main.py", f"import sys\nsys.path.append({packages!r})\nimport library.loop\n")
    traces = repo.run("uploads=1", program="main.py")
    (annotation,) = read_commands(repo.check("github", traces))
    assert spots([annotation]) == [("error", "sub/main.py", 3)]
    assert f"At library/loop.py:{UPLOAD} in clip" in annotation["text"]
    place = f"library/loop.py:{UPLOAD} in clip, from sub/main.py:3"
    assert place in Rendered(repo.check("markdown", traces)).unfolded

    # Now the package is the repository's own, which the job installed.
    repo.write("../src/library/loop.py", GATED.read_text())
    assert spots(read_commands(repo.check("github", traces))) == [
        ("error", "src/library/loop.py", UPLOAD)
    ]


def test_many_findings_fit_githubs_limits(repo, against_clean):
    names = [f"f{number}_" + "x" * 220 for number in range(300)]
    functions = [f"def {name}():\n    cuda.cudaMemcpy(device, host, 4, 1)\n" for name in names]
    calls = "".join(f"    {name}()\n" for name in names)
    source = GATED.read_text().replace(
        "def helper():\n", "".join(functions) + "def helper():\n" + calls
    )
    traces = repo.record("many", "calls=1", "steps=12", program=repo.write("many.py", source))
    markdown = repo.check("markdown", traces, *against_clean)
    assert len(markdown.encode()) < 65000
    page = Rendered(markdown)
    assert re.search(r"\d+ more did not fit", page.prose) and "stalltrace baseline" in page.unfolded
    whole = Rendered(repo.check("markdown", traces, *against_clean, "--all"))
    assert set(names) <= set(whole.code) and "did not fit" not in whole.prose
    annotations = read_commands(repo.check("github", traces, *against_clean))
    assert len(annotations) == 10 and annotations[-1]["title"] == "stalltrace: 291 more"
    assert max(len(each["title"]) for each in annotations) == 255


def spelled(name):
    """As a report writes it, with what is not printable spelled byte by byte."""
    return "".join(
        "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        or character == "\uffff"
        else character
        for character in name
    )


@pytest.fixture(scope="module")
def hostile(repo):
    """A check of a recording against a baseline that has none of its findings."""
    program = PROGRAMS / "reports/hostile_names.py"
    baseline = repo.baseline(repo.record("tame", ".", "clean", program=program), "`tame` | @a.json")
    traces = repo.record("::hostile", ".", program=program)

    def check(format):
        output = repo.folder / "output"
        repo.check(format, traces, "--baseline", baseline, "--stacks", "-o", output)
        text = output.read_bytes().decode()
        assert all(line == spelled(line) for line in text.split("\n"))
        return text

    return check


def test_hostile_names_in_text_and_json(hostile):
    text = hostile("text")
    assert read_commands(text) == []
    assert all(f" in {spelled(name)}\n".replace("##[", r"##\x5b") in text for name in NAMES)
    functions = {finding["function"] for finding in json.loads(hostile("json"))["findings"]}
    assert functions == {os.fsencode(name).decode(errors="backslashreplace") for name in NAMES}


def test_hostile_names_survive_a_baseline(repo, hostile):
    baseline = repo.baseline("::hostile/traces", "hostile.json")
    assert len(json.loads((repo.folder / baseline).read_text())["sites"]) == len(NAMES)
    again = repo.record("hostile again", ".", program=PROGRAMS / "reports/hostile_names.py")
    report = json.loads(repo.check("json", again, "--baseline", baseline, status=0))
    assert report["gate"]["compared"] and report["gate"]["changes"] == []
    gone = Rendered(repo.check("markdown", "tame/traces", "--baseline", baseline, status=0))
    assert {spelled(name) for name in NAMES} <= set(gone.code) and gone.tags <= OWN_TAGS


def test_hostile_names_in_markdown(hostile):
    page = Rendered(hostile("markdown"))
    assert {spelled(name) for name in NAMES} <= set(page.code)
    assert page.tags <= OWN_TAGS and not page.links
    assert not re.search(r"[@#<>`|*~$\\\[]|:\w+:|www", page.prose)
    assert sum("</script> ``` | ::error::" in code for code in page.code) == len(NAMES)
    assert sum(len(row) == 5 and row[4].startswith("+1 in ") for row in page.rows) >= 2


def test_hostile_names_in_annotations_junit_and_sarif(hostile):
    paths = {os.path.normpath(f"sub/{name}.py") for name in NAMES}
    annotations = read_commands(hostile("github"))
    assert sorted(spots(annotations)) == sorted(("error", spelled(path), 2) for path in paths)
    failures = [text for kind, text in read_junit(hostile("junit")).values() if kind == "Failure"]
    assert failures == [each["text"] for each in annotations]
    results = read_sarif(hostile("sarif"))["results"]
    assert {os.fsdecode(unquote_to_bytes(spot(result)[0])) for result in results} == paths
    for result in results:
        assert re.fullmatch(r"[\w%/.~-]+", spot(result)[0], re.ASCII)
        assert not re.search(r"\]\(|(?<!\{)\{0", result["message"]["text"])
