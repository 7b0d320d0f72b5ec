"""The GitHub Action and the GitLab example, whose shell steps run here without a CI service."""

import json
import os
import shutil
from pathlib import Path

import pytest

from action_runner import Runner, action
from harness import EXAMPLES, execute
from readers import NO_SERVICE, Rendered, read_junit, read_sarif, read_yaml


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def test_no_input_is_expanded_into_a_script():
    assert not any("${{" in step.get("run", "") for step in action()["runs"]["steps"])


def test_the_example_workflow_fits_the_action():
    steps = read_yaml(EXAMPLES / "ci" / "github.yml", "workflow")["jobs"]["stalltrace"]["steps"]
    (gate,) = [step for step in steps if step.get("id") == "gate"]
    assert set(gate["with"]) <= set(action()["inputs"])


def test_a_pull_request_fails_and_is_fixed_under_one_comment(runner):
    folder = runner.workspace / "sub folder"
    folder.mkdir()
    shutil.move(runner.workspace / "train.py", folder)
    inputs = {"working_directory": folder.name, "comment": "true"}

    push = runner.run(command="python train.py", pull_request=None, **inputs)
    assert (push.status, push.annotations, runner.comments()) == (0, [], [])
    shutil.copy(push.outputs["new-baseline"], folder)

    bad = runner.run(command="python train.py reads=1", **inputs)
    assert (bad.status, bad.outputs["verdict"]) == (1, "fail")
    (annotation,) = bad.annotations
    assert (annotation["level"], annotation["file"]) == ("error", "sub folder/train.py")
    files = {
        name: Path(bad.outputs[name]).read_text() for name in ("sarif", "junit", "json", "html")
    }
    assert len(read_sarif(files["sarif"])["results"]) == 1
    assert [kind for kind, _ in read_junit(files["junit"]).values()] == ["Passed", "Failure"]
    assert json.loads(files["json"])["verdict"] == "fail" and "sync-d2h-copy" in files["html"]
    (comment,) = runner.comments()
    assert comment["body"].endswith(bad.summary) and "stalltrace FAIL" in bad.summary
    caption, heading = Rendered(comment["body"]).unfolded.strip().splitlines()[:2]
    assert caption == "gate at def, run 2" and heading.startswith("❌")

    # Its comment is now on a later page, and someone has copied the marker.
    others = [{"user": {"login": "someone", "type": "User"}, "body": comment["body"]}] * 140
    numbered = [each | {"id": number} for number, each in enumerate([*others, comment])]
    runner.comments_file.write_text(json.dumps(numbered))
    assert runner.run(command="python train.py", **inputs).status == 0
    assert runner.comments()[:-1] == numbered[:-1]
    assert "stalltrace PASS" in runner.comments()[-1]["body"]


def test_each_gate_keeps_its_own_comment(runner):
    gates = [
        {},
        {"name": "small"},
        {"matrix": (1, "3.12, large")},
        {"baseline": "large.json"},
        {"working_directory": "models"},
        {"variables": {"GITHUB_ACTION": "__OWNER_stalltrace_2"}},
        {"variables": {"GITHUB_JOB": "other"}},
        {"variables": {"GITHUB_WORKFLOW_REF": "OWNER/project/.github/workflows/other.yml@main"}},
    ]
    for gate in gates * 2:
        runner.run(command="", comment="true", token="personal", **gate)
    pages = [Rendered(comment["body"]) for comment in runner.comments()]
    assert [page.links for page in pages] == [
        [f"https://hub.invalid/OWNER/project/actions/runs/{1009 + i}/attempts/1"] for i in range(8)
    ]
    assert [page.code[0] for page in pages[:3]] == ["gate", "small", "gate (3.12, large)"]


def test_a_gates_name_stays_text(runner):
    name = "--> `@a`\n\n# [b](c) </sub>"
    runner.run(command="", comment="true", name=name, matrix=(0, "@d" * 40000))
    page = Rendered(runner.comments()[0]["body"])
    assert "[b](c) </sub> (@d" in page.code[0] and "@" not in page.prose and len(page.links) == 1


def test_an_older_run_leaves_a_newer_comment_alone(runner):
    def comments_after(number, attempt=1):
        variables = {"GITHUB_RUN_NUMBER": number, "GITHUB_RUN_ATTEMPT": attempt}
        job = runner.run(command="", comment="true", variables=variables)
        assert [each["level"] for each in job.annotations] == ["error"]
        return [comment["body"] for comment in runner.comments()]

    (newer,) = comments_after(10)
    assert comments_after(9) == comments_after(9, attempt=2) == [newer]
    (rerun,) = comments_after(10, attempt=2)
    assert "/attempts/2" in rerun
    # As when two runs each found no comment.
    runner.comments_file.write_text(json.dumps([runner.comments()[0] | {"id": i} for i in (0, 1)]))
    assert ["[run 11]" in body for body in comments_after(11)] == [True, True]


def test_a_refused_comment_only_warns(runner):
    fork = runner.run(command="python train.py", comment="true", token="read-only")
    assert fork.status == 0 and [each["level"] for each in fork.annotations] == ["warning"]


@pytest.mark.parametrize(
    "command, cause",
    [
        ("python train.py steps=5", "steady step"),
        ("python train.py status=4", "exited with status 4"),
        ("python train.py\nfalse\ntrue", "exited with status 1"),
        ("printf 'half a line'; exit 5", "exited with status 5"),
        ("no-such-program", "exited with status 127"),
    ],
)
def test_a_job_that_fails_or_is_short_is_inconclusive(runner, command, cause):
    job = runner.run(command=command)
    assert (job.status, job.outputs["verdict"]) == (3, "inconclusive")
    assert "INCONCLUSIVE" in job.summary and cause in job.summary
    assert job.annotations[0]["level"] == "error" and not job.outputs["new-baseline"]
    assert not job.outputs["junit"] or "<error" in Path(job.outputs["junit"]).read_text()


@pytest.mark.parametrize("name", ["baseline", "config", "working_directory", "run_options"])
def test_inputs_are_data(runner, name):
    job = runner.run(
        command="python train.py", **{name: "--x $(touch a) `touch b`\n::notice::'\"; *"}
    )
    assert (job.status, job.outputs["verdict"]) == (2, "error")
    assert [annotation["level"] for annotation in job.annotations] == ["error"]
    assert sorted(os.listdir(runner.workspace)) == [".git", "train.py"]


def test_a_default_baseline_that_cannot_be_read_is_an_error(runner):
    (runner.workspace / "stalltrace-baseline.json").symlink_to("gone.json")
    job = runner.run(command="python train.py")
    assert job.status == 2 and "cannot read the baseline" in job.summary


def test_options_and_the_config_reach_stalltrace(runner):
    config = runner.workspace / "my budgets"
    inputs = {"config": config.name, "run_options": "--count helper\n--gpu h100"}
    config.write_text("budget calls helper 1\n")
    job = runner.run(command="python train.py calls=2", **inputs)
    assert job.status == 1 and "over the budget of 1" in job.summary and "h100" in job.summary
    config.write_text("budgte syncs 1\n")
    job = runner.run(command="python train.py", **inputs)
    assert job.status == 2 and "my budgets:1" in job.annotations[0]["text"]


def compile_once(name):
    hooks = '"$XDG_CACHE_HOME/stalltrace/hooks"'
    return (
        f"[ -e {hooks}/{name}.so ] || {{ mkdir -p {hooks}; : >{hooks}/{name}.so; echo compiled; }}"
    )


def test_each_job_of_a_matrix_keeps_its_own_hook(runner):
    for index in 0, 1:
        runner.run(command=compile_once(index), matrix=(index, ""))
    assert sorted(map(os.listdir, runner.caches.iterdir())) == [["0.so"], ["1.so"]]


@pytest.mark.parametrize("event", ["pull_request_target", "issue_comment", "workflow_run"])
def test_a_forks_hook_stays_out_of_the_default_branchs_cache(runner, event):
    job = runner.run(command=compile_once("a"), variables={"GITHUB_EVENT_NAME": event})
    assert "compiled\n" in job.log and os.listdir(runner.caches) == []


def test_the_hook_is_kept_though_the_gate_fails(runner):
    jobs = [runner.run(command=f"{compile_once('a')}\npython train.py uploads=1") for _ in range(2)]
    assert [(job.status, "compiled\n" in job.log) for job in jobs] == [(1, True), (1, False)]
    assert len(os.listdir(runner.caches)) == 1


@pytest.mark.parametrize(
    "ending, status, kinds",
    [
        ("", 0, ["Passed"]),
        ("uploads=1", 1, ["Passed", "Failure"]),
        ("status=4", 3, ["Error"]),
    ],
)
def test_the_gitlab_example(runner, ending, status, kinds):
    job = read_yaml(EXAMPLES / "ci" / "gitlab.yml", "gitlab")["stalltrace"]
    env = NO_SERVICE | {"PATH": runner.path, "CI_PROJECT_DIR": runner.workspace}
    prepare = (
        "stalltrace run -o first --null-device -- python train.py\nstalltrace baseline first\n"
    )
    script = prepare + "\n".join(job["script"]).replace("--steps 30", ending)
    execute("bash", "-eo", "pipefail", "-c", script, env=env, cwd=runner.workspace, status=status)
    cases = read_junit((runner.workspace / job["artifacts"]["reports"]["junit"]).read_text())
    assert [kind for kind, _ in cases.values()] == kinds
    assert all((runner.workspace / path).exists() for path in job["artifacts"]["paths"])
