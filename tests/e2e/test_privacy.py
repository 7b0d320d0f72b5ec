"""What a recording must not hold, and who must not leave one."""

import sys

import pytest

from harness import LOOPBACK, PROGRAMS, RECORDER, execute, record

IN_TENSORS, IN_ENVIRONMENT = "Zq7#tEnsKx9!dAtA", "Wv3envCanaryJp5q"


def check_for_canaries(recording):
    files = list(recording.directory.iterdir())
    assert {path.suffix for path in files} == {".trace", ".json"}
    for path in files:
        contents = path.name.encode() + path.read_bytes()
        for canary in (IN_TENSORS, IN_ENVIRONMENT):
            pieces = [canary[at : at + 6].encode() for at in range(len(canary) - 5)]
            assert [piece for piece in pieces if piece in contents] == [], path.name


@pytest.mark.parametrize("warm", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_recording_holds_no_tensor_no_variable_and_no_argument(torch, tmp_path, warm):
    names = ["API_TOKEN", "NCCL_HOSTID", "TORCHELASTIC_RUN_ID", "SLURM_JOB_NAME", "MASTER_PORT"]
    env = dict.fromkeys(names, IN_ENVIRONMENT)
    env["TORCHELASTIC_ERROR_FILE"] = f"/{IN_ENVIRONMENT}/attempt_0/0/error.json"
    command = [torch, PROGRAMS / "canaries.py", IN_TENSORS, tmp_path / IN_ENVIRONMENT]
    command += [f"{name}={value}" for name, value in env.items()]
    recording = record(tmp_path, *command, env=LOOPBACK if warm else LOOPBACK | env, warm=warm)
    totals = recording.json()["totals"]
    assert [totals[name] for name in ("h2d_copies", "d2h_copies", "collectives")] == [24] * 3
    check_for_canaries(recording)


def test_nor_does_that_of_a_program_which_starts_with_them(c_loop, tmp_path):
    recording = record(tmp_path, c_loop, 12, IN_TENSORS, env={"API_TOKEN": IN_ENVIRONMENT})
    assert recording.json()["steps"] == 12
    check_for_canaries(recording)


BYSTANDER = """
import os, subprocess, threading
threads = [threading.Thread(target=bytearray, args=[1 << 20]) for _ in range(8)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
if os.fork() == 0:
    os._exit(0)
os.wait()
subprocess.run(["true"])
def step(): pass
step()
"""


@pytest.mark.parametrize(
    "command", [["sh", "-c", "(ls /) | cat"], [sys.executable, "-c", BYSTANDER]]
)
@pytest.mark.parametrize(
    "env",
    [{}, {"STALLTRACE_OUT": "a/b", "STALLTRACE_NULL_DEVICE": 1, "STALLTRACE_COUNT": "step"}],
    ids=["plain", "with options"],
)
def test_a_process_without_pytorch_or_cuda_leaves_no_file_and_no_folder(tmp_path, command, env):
    result = execute(*command, env=env | {"LD_PRELOAD": RECORDER}, cwd=tmp_path)
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])
