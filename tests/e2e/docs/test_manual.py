"""Follows getting started and the tutorials as a reader does, and checks the manual's links.

A page's blocks are taken in order:

    sh    Each line is run. It must exit 0, or as a comment "# exits N" says.
    text  All that the block before it printed. "..." stands for some lines, or the rest of one.
    diff  An edit of train.py. "@@" separates its hunks.
"""

import os
import re
import shlex
import shutil

import pytest

import warm_start
from harness import BUILD, EXAMPLES, PREFIX, PROGRAMS, ROOT, STALLTRACE, environment, execute

DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
NOT_RUN = "<!-- The tests do not run this block. -->\n"
BLOCK = re.compile(rf"^({NOT_RUN})?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ENV = {"PATH": os.pathsep.join([str(BUILD), str(PREFIX / "bin"), os.environ["PATH"]])}


def blocks(page):
    return [(kind, body) for not_run, kind, body in BLOCK.findall(page.read_text()) if not not_run]


def assert_shown(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
        for line in shown.splitlines()
    )
    assert re.fullmatch(pattern, printed), f"The page shows:\n{shown}\nThe reader gets:\n{printed}"


class Reader:
    """Starts at the top of a checkout, and types each command as it stands."""

    def __init__(self, tmp_path):
        self.folder = tmp_path / "checkout"
        shutil.copytree(EXAMPLES, self.folder / "examples")

    def follow(self, page):
        """Returns all that was printed."""
        printed = []
        for kind, body in blocks(page):
            if kind == "sh":
                printed.append("".join(map(self.enter, body.splitlines())))
            elif kind == "text":
                assert_shown(body, printed[-1])
            elif kind == "diff":
                self.edit(body)
            else:
                assert kind == "yaml", f"nothing checks this block:\n{body}"
        return "".join(printed)

    def enter(self, line):
        if line.startswith("cd "):
            self.folder = (self.folder / line.removeprefix("cd ")).resolve(strict=True)
            return ""
        result = self.run(line)
        printed = result.stdout + result.stderr
        assert result.returncode == int(line.partition("# exits")[2] or 0), f"{line}\n{printed}"
        return printed

    def run(self, line):
        return execute("bash", "-c", line, env=ENV, cwd=self.folder, status=None)

    def edit(self, diff):
        script = self.folder / "train.py"
        text = script.read_text()
        for hunk in diff.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = (
                "\n" + "".join(line[1:] for line in lines if line[0] in (" ", sign))
                for sign in "-+"
            )
            assert text.count(old) == 1, f"this does not name one place in train.py:\n{hunk}"
            text = text.replace(old, new)
        script.write_text(text)

    def close(self):
        pass


class WarmReader(Reader):
    """Imports PyTorch once for all of a page's recordings, which saves five seconds on each."""

    server = None

    def run(self, line):
        recording = re.fullmatch(r"stalltrace run (.*--overwrite.*) -- python (.*)", line)
        if not recording:
            return super().run(line)
        flags, argv = map(shlex.split, recording.groups())
        if not self.server:
            self.flags = flags
            command = ["python", PROGRAMS / "fork_server.py"]
            env = environment(ENV | {"CUDA_VISIBLE_DEVICES": "0"})
            self.server = warm_start.Server(STALLTRACE, flags, command, env=env, cwd=self.folder)
        assert flags == self.flags
        # The script must not seem edited since the server began, nor its old lines be quoted.
        os.utime(self.folder / argv[0], (0, 0))
        (self.server.traces / "names.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder / "stalltrace-out", ignore_errors=True)
        return self.server.run(argv, {}, self.folder / "stalltrace-out")

    def close(self):
        if self.server:
            self.server.close()


@pytest.fixture(params=[WarmReader, pytest.param(Reader, marks=pytest.mark.long)])
def reader(request, tmp_path):
    reader = request.param(tmp_path)
    yield reader
    reader.close()


def test_getting_started_leads_to_the_report_in_the_readme(tmp_path):
    reader = Reader(tmp_path)
    printed = reader.follow(DOCS / "getting-started.md")
    [report] = [body for kind, body in blocks(ROOT / "README.md") if kind == "text"]
    assert_shown(f"...\n{report}...\n", printed)
    assert "total_norm" in (reader.folder / "report.html").read_text()


def test_speeding_up_the_slow_script_gives_the_fixed_one(reader):
    reader.follow(DOCS / "tutorials" / "speed-up-a-loop.md")
    fixed = EXAMPLES / "tutorial" / "fixed.py"
    assert (reader.folder / "train.py").read_text() == fixed.read_text()


def test_gating_pull_requests_fails_and_passes_as_told(reader):
    printed = reader.follow(DOCS / "tutorials" / "gate-pull-requests.md")
    assert re.findall(r"^(PASS|FAIL) ", printed, re.MULTILINE) == ["FAIL", "PASS", "FAIL", "PASS"]


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {os.path.relpath(path, page.parent)}#{anchor}"
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken, "\n".join(broken)


def test_the_contents_list_every_page():
    contents = DOCS / "README.md"
    assert set(PAGES) - {path for path, _ in links(contents)} == {contents}
