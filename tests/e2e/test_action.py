"""The GitHub Action and the GitLab example, whose shell runs here with no service behind it."""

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

    push = runner.run(command="python train.py", pull_request="", **inputs)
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
    assert Rendered(comment["body"]).unfolded.strip().startswith("❌")

    # Its comment is now on a later page, and someone has copied the marker.
    others = [{"user": {"login": "someone", "type": "User"}, "body": comment["body"]}] * 40
    numbered = [each | {"id": number} for number, each in enumerate([*others, comment])]
    runner.comments_file.write_text(json.dumps(numbered))
    assert runner.run(command="python train.py", **inputs).status == 0
    assert runner.comments()[:-1] == numbered[:-1]
    assert "stalltrace PASS" in runner.comments()[-1]["body"]


def test_each_name_has_its_own_comment_and_a_refusal_only_warns(runner):
    for name in "a", "b --> @x", "a":
        runner.run(command="", comment="true", token="personal", name=name)
    assert len(runner.comments()) == 2
    fork = runner.run(command="python train.py", comment="true", token="read-only")
    assert fork.status == 0 and [each["level"] for each in fork.annotations] == ["warning"]


@pytest.mark.parametrize(
    "command, cause",
    [
        ("python train.py steps=5", "steady step"),
        ("python train.py status=4", "exited with status 4"),
        ("python train.py\nfalse\ntrue", "exited with status 1"),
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


def test_options_and_the_config_reach_stalltrace(runner):
    config = runner.workspace / "my budgets"
    inputs = {"config": config.name, "run_options": "--count helper\n--gpu h100"}
    config.write_text("budget calls helper 1\n")
    job = runner.run(command="python train.py calls=2", **inputs)
    assert job.status == 1 and "over the budget of 1" in job.summary and "h100" in job.summary
    config.write_text("budgte syncs 1\n")
    job = runner.run(command="python train.py", **inputs)
    assert job.status == 2 and "my budgets:1" in job.annotations[0]["text"]


def test_the_hook_is_kept_though_the_gate_fails(runner):
    hooks = '"$XDG_CACHE_HOME/stalltrace/hooks"'
    compile_once = f"[ -e {hooks}/a.so ] || {{ mkdir -p {hooks}; : >{hooks}/a.so; echo compiled; }}"
    jobs = [runner.run(command=f"{compile_once}\npython train.py uploads=1") for _ in range(2)]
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
