"""The Action on real git repositories, checked out as GitHub does for each event."""

import random
import shutil
from pathlib import Path

import pytest

from action_runner import PULL_REQUEST, Runner, write_program
from harness import PROGRAMS, execute, line_of, stalltrace
from readers import Rendered, read_commands, read_sarif

GATED = PROGRAMS / "gate/gated.py"
SOURCE, UPLOAD = GATED.read_text(), line_of(GATED, "# the upload")
FILES = "https://hub.invalid/OWNER/project/blob"


def git(folder, *arguments):
    env = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": 1}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return execute("git", *identity, *arguments, cwd=folder, env=env).stdout.strip()


class PullRequest:
    """A server's repository. Each argument is one commit's files: where the branches part, the
    pull request's head, and the base branch as it has moved on."""

    def __init__(self, folder, start, head, base):
        self.runner, self.server = Runner(folder), folder / "server"
        git(folder, "init", "-b", "main", self.server)
        start = self.commit(start)
        self.base = self.commit(base)
        git(self.server, "checkout", "--detach", start)
        self.head = self.commit(head)
        git(self.server, "checkout", "--detach", "main")
        git(self.server, "merge", "--no-ff", "-m", "merge", self.head)
        self.merge = git(self.server, "rev-parse", "HEAD")
        git(self.server, "update-ref", "refs/pull/7/head", self.head)
        git(self.server, "update-ref", "refs/pull/7/merge", self.merge)

    def commit(self, files):
        for path in self.server.glob("*.py"):
            path.unlink()
        for name, text in files.items():
            (self.server / name).write_text(text)
        git(self.server, "add", "--all")
        git(self.server, "commit", "--allow-empty", "-m", "change")
        return git(self.server, "rev-parse", "HEAD")

    def check_out(self, commit, depth=1):
        workspace = self.runner.workspace
        git(workspace, "init")
        git(workspace, "remote", "add", "origin", self.server.as_uri())
        git(workspace, "fetch", *([f"--depth={depth}"] if depth else []), "origin", commit)
        (workspace / "train.py").unlink()
        git(workspace, "checkout", "--detach", commit)

    def run(self, command="python train.py uploads=1", state="open", **variables):
        event = PULL_REQUEST | {"head.sha": self.head, "state": state} if state else None
        variables = {"GITHUB_SHA": self.merge} | variables
        return self.runner.run(event, variables=variables, command=command, comment="true")


@pytest.fixture
def shifted(tmp_path):
    """The pull request adds 2 lines above the upload, and the base branch 5."""
    head = SOURCE.replace("def clip(", "# head\n" * 2 + "def clip(")
    versions = SOURCE, head, "# base\n" * 5 + SOURCE
    return PullRequest(tmp_path, *({"train.py": text} for text in versions))


def places(job):
    """Where the one finding is annotated, and where the summary links to."""
    (annotation,), (link,) = job.annotations, Rendered(job.summary).links
    return annotation.get("file"), int(annotation.get("line", 0)), link.removeprefix(FILES)


@pytest.mark.parametrize("depth", [1, 2, None])
def test_reviewers_get_the_heads_line_and_code_scanning_the_tested_one(shifted, depth):
    shifted.check_out(shifted.merge, depth)
    job, line = shifted.run(), UPLOAD + 2
    assert places(job) == ("train.py", line, f"/{shifted.head}/train.py#L{line}")
    assert f"train.py:{line}" in Rendered(job.summary).code
    (result,) = read_sarif(Path(job.outputs["sarif"]).read_text())["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == UPLOAD + 7
    workspace = shifted.runner.workspace
    assert git(workspace, "rev-parse", "HEAD") == shifted.merge
    assert (workspace / ".git" / "shallow").exists() == bool(depth)


def test_fetching_the_head_leaves_a_whole_history_whole(shifted):
    shifted.check_out(shifted.base, depth=None)
    assert places(shifted.run(state="closed", GITHUB_SHA=shifted.base))[1] == UPLOAD + 2
    assert git(shifted.runner.workspace, "rev-parse", "--is-shallow-repository") == "false"


def test_a_checkout_of_another_user_with_its_own_diff_settings(shifted):
    shifted.check_out(shifted.merge)
    for setting in ("color.ui", "always"), ("diff.external", "false"), ("diff.context", "99"):
        git(shifted.runner.workspace, "config", *setting)
    # Only the checkout should seem to be another user's, and not the server's repository.
    upload = "env -u GIT_TEST_ASSUME_DIFFERENT_OWNER git-upload-pack"
    git(shifted.runner.workspace, "config", "remote.origin.uploadpack", upload)
    assert places(shifted.run(GIT_TEST_ASSUME_DIFFERENT_OWNER=1))[1] == UPLOAD + 2


def test_a_checkout_of_the_head_links_to_the_head(shifted):
    shifted.check_out(shifted.head)
    line = UPLOAD + 2
    assert places(shifted.run()) == ("train.py", line, f"/{shifted.head}/train.py#L{line}")


@pytest.mark.parametrize("missing", ["server", "git"])
def test_without_the_head_the_tested_commit_is_used(shifted, missing):
    shifted.check_out(shifted.merge)
    if missing == "server":
        shutil.rmtree(shifted.server)
    else:
        write_program(shifted.runner.folder / "bin" / "git", "false")
    job, line = shifted.run(), UPLOAD + 7
    assert places(job) == ("train.py", line, f"/{shifted.merge}/train.py#L{line}")
    assert job.status == 1 and "fetch-depth: 2" in job.log


@pytest.mark.parametrize("event", ["push", "merge_group"])
def test_other_events_use_their_own_commit_and_post_nothing(shifted, event):
    shifted.check_out(shifted.merge)
    job, line = shifted.run(state=None, GITHUB_EVENT_NAME=event), UPLOAD + 7
    assert places(job) == ("train.py", line, f"/{shifted.merge}/train.py#L{line}")
    assert shifted.runner.comments() == []


def test_a_file_that_the_base_branch_renamed(tmp_path):
    name = '-é "old" *.py'
    head, base = {name: SOURCE + "# head\n"}, {"train.py": "# base\n" + SOURCE}
    request = PullRequest(tmp_path, {name: SOURCE}, head, base)
    request.check_out(request.merge)
    link = f"/{request.head}/-%C3%A9%20%22old%22%20%2A.py#L{UPLOAD}"
    assert places(request.run()) == (name, UPLOAD, link)


@pytest.mark.parametrize("start", [{}, {"train.py": SOURCE.replace("# the upload", "")}])
def test_a_line_from_the_base_branch_marks_no_line_of_the_head(tmp_path, start):
    request = PullRequest(tmp_path, start, start | {"new.py": "pass\n"}, {"train.py": SOURCE})
    request.check_out(request.merge)
    job = request.run()
    assert places(job) == (None, 0, f"/{request.merge}/train.py#L{UPLOAD}")
    assert f"train.py:{UPLOAD}" in job.annotations[0]["text"]


def test_lines_are_followed_through_any_edits_around_them(tmp_path, monkeypatch):
    """Nine findings, with lines added, removed and changed at random right beside each."""
    chance = random.Random(0)

    def program():
        def gap(name):
            return "".join(f"    # {name} {i}\n" for i in range(3) if chance.random() < 0.5)

        functions = [
            f"def f{i}():\n{gap(i)}    cuda.cudaMemcpy(device, host, 4, 1)  # at {i}\n{gap(-i - 1)}"
            for i in range(9)
        ]
        helper = "def helper():\n" + "".join(f"    f{i}()\n" for i in range(9))
        return {"train.py": SOURCE.replace("def helper():\n", "".join(functions) + helper)}

    tested = program()
    request = PullRequest(tmp_path, tested, tested, tested)
    request.check_out(request.merge)
    recording = request.run("python train.py calls=1").outputs["recording"]
    workspace = request.runner.workspace
    for name in "GITHUB_SERVER_URL", "GITHUB_REPOSITORY":
        monkeypatch.setenv(name, "any")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(workspace))
    monkeypatch.delenv("GITHUB_EVENT_PATH", raising=False)
    for _ in range(5):
        other = request.commit(program())
        git(workspace, "fetch", "origin", other)
        monkeypatch.setenv("GITHUB_SHA", other)
        log = stalltrace("check", recording, "--format=github", cwd=workspace, status=1).stdout
        lines = sorted(int(each["line"]) for each in read_commands(log))
        assert lines == [line_of(request.server / "train.py", f"# at {i}") for i in range(9)]


def test_pull_request_target_does_not_pass_code_that_it_never_ran(shifted):
    def run(command="python train.py", **more):
        event = {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_SHA": shifted.base}
        return shifted.run(command, **event, **more)

    shifted.check_out(shifted.base)
    job = run()
    assert (job.status, job.outputs["new-baseline"]) == (2, "")
    assert "does not hold the pull request" in shifted.runner.comments()[0]["body"]
    assert run(state="closed").status == 0
    git(shifted.runner.workspace, "checkout", "--detach", shifted.head)
    assert run().status == 0
