"""Runs the steps of action.yml as GitHub's runner would, with a folder for its cache."""

import functools
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from harness import BUILD, PROGRAMS, ROOT, execute
from readers import NO_SERVICE, read_commands, read_yaml

action = functools.cache(lambda: read_yaml(ROOT / "action.yml", "action"))
PULL_REQUEST = {"number": "7", "state": "open", "head.sha": "def"}


def write_program(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


class Runner:
    def __init__(self, folder, stalltrace_folder=BUILD):
        self.folder, self.workspace, self.caches = folder, folder / "work space", folder / "caches"
        self.comments_file = folder / "comments.json"
        for path in self.workspace / ".git", self.caches, folder / "bin":
            path.mkdir(parents=True)
        self.comments_file.write_text("[]")
        shutil.copy2(PROGRAMS / "gate/gated.py", self.workspace / "train.py")
        write_program(folder / "bin" / "gh", sys.executable, "-S", PROGRAMS / "mocks/mock_gh.py")
        write_program(folder / "bin" / "python", sys.executable, "-S")
        self.runs = 0
        self.path = f"{folder / 'bin'}:{stalltrace_folder}:{os.environ['PATH']}"

    def comments(self):
        return json.loads(self.comments_file.read_text())

    def expand(self, text):
        return re.sub(r"\$\{\{ (.+?) \}\}", lambda match: self.context.get(match[1], ""), text)

    def is_wanted(self, step):
        if "if" not in step:
            return True
        name, operator, value = re.fullmatch(r"(\S+) ([=!]=) '(.*)'", step["if"]).groups()
        return (self.context.get(name, "") == value) == (operator == "==")

    def use_cache(self, step):
        inputs = {name: self.expand(value) for name, value in step["with"].items()}
        if step["uses"].startswith("actions/cache/save@"):
            shutil.copytree(inputs["path"], self.caches / inputs["key"])
            return
        saved = sorted(self.caches.glob(inputs["restore-keys"] + "*"), key=os.path.getctime)
        if saved:
            shutil.copytree(saved[-1], inputs["path"])

    def run_step(self, step, job):
        outputs, paths = job / "outputs", job / "paths"
        outputs.write_text("")
        paths.touch()
        env = NO_SERVICE | {
            "PATH": ":".join([*paths.read_text().splitlines(), self.path]),
            "XDG_CACHE_HOME": job / "cache",
            "COMMENTS": self.comments_file,
            "RUNNER_TEMP": job,
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_WORKSPACE": self.workspace,
            "GITHUB_OUTPUT": outputs,
            "GITHUB_PATH": paths,
            "GITHUB_STEP_SUMMARY": job / "summary",
            "GITHUB_SERVER_URL": "https://hub.invalid",
            "GITHUB_REPOSITORY": "OWNER/project",
            "GITHUB_EVENT_PATH": job / "event.json",
        }
        env |= self.variables
        env |= {name: self.expand(value) for name, value in step.get("env", {}).items()}
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", self.expand(step["run"])]
        result = execute(*shell, env=env, cwd=self.workspace, status=None)
        for name, _, value in re.findall(r"(?ms)^([\w-]+)<<(\S+)\n(.*?)\n\2$", outputs.read_text()):
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return result

    def start(self, job, pull_request, matrix, variables):
        self.runs += 1
        self.variables = {
            "GITHUB_EVENT_NAME": "pull_request" if pull_request else "push",
            "GITHUB_SHA": "abc",
            "GITHUB_WORKFLOW_REF": "OWNER/project/.github/workflows/ci.yml@refs/pull/7/merge",
            "GITHUB_JOB": "gate",
            "GITHUB_ACTION": "__OWNER_stalltrace",
            "GITHUB_RUN_ID": 1000 + self.runs,
            "GITHUB_RUN_NUMBER": self.runs,
            "GITHUB_RUN_ATTEMPT": 1,
        } | (variables or {})
        self.context = {
            "github.token": "job",
            "strategy.job-index": str(matrix[0]),
            "join(matrix.*, ', ')": matrix[1],
        }
        event = {}
        if pull_request:
            event["pull_request"] = {"head": {"sha": pull_request["head.sha"]}}
            for name, value in pull_request.items():
                self.context[f"github.event.pull_request.{name}"] = value
        (job / "event.json").write_text(json.dumps(event))

    def run(self, pull_request=PULL_REQUEST, matrix=(0, ""), variables=None, **inputs):
        """One job, on a fresh machine. `matrix` is its index and its values, and `variables`
        replace GitHub's own. Inputs are named with _ for -."""
        job, log = Path(tempfile.mkdtemp(dir=self.folder)), ""
        self.start(job, pull_request, matrix, variables)
        for name, declared in action()["inputs"].items():
            default = self.expand(declared.get("default", ""))
            self.context[f"inputs.{name}"] = inputs.pop(name.replace("-", "_"), default)
        assert not inputs
        for step in filter(self.is_wanted, action()["runs"]["steps"]):
            if "uses" in step:
                self.use_cache(step)
                continue
            result = self.run_step(step, job)
            log += result.stdout + result.stderr
            assert result.returncode == 0 or step is action()["runs"]["steps"][-1], log
        return SimpleNamespace(
            status=result.returncode,
            log=log,
            annotations=read_commands(log),
            summary=(job / "summary").read_text(),
            outputs={
                name: self.expand(each["value"]) for name, each in action()["outputs"].items()
            },
        )
