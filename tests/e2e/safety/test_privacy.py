"""What a recording must not hold, and which processes must not leave one."""

import json
import os
import pickle
import shutil
import sys

import pytest

from harness import LOOPBACK, PROGRAMS, RECORDER, ROOT, Recording, execute, record, stalltrace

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
    command = [torch, PROGRAMS / "safety/canaries.py", IN_TENSORS, tmp_path / IN_ENVIRONMENT]
    command += [f"{name}={value}" for name, value in env.items()]
    recording = record(tmp_path, *command, env=LOOPBACK if warm else LOOPBACK | env, warm=warm)
    totals = recording.json()["totals"]
    assert [totals[name] for name in ("h2d_copies", "d2h_copies", "collectives")] == [24] * 3
    check_for_canaries(recording)


def test_nor_does_that_of_a_program_which_starts_with_them(c_loop, tmp_path):
    recording = record(tmp_path, c_loop, 12, IN_TENSORS, env={"API_TOKEN": IN_ENVIRONMENT})
    assert recording.json()["steps"] == 12
    check_for_canaries(recording)


KEY = "AKIAIOSFODNN7EXAMPLE"
LEAKS = f"""
import ctypes
process = ctypes.CDLL(None)
process.dlvsym.restype = ctypes.c_void_p
wait = ctypes.CFUNCTYPE(None)(process.dlvsym(None, b"cudaDeviceSynchronize", b"libcudart.so.13"))
def call(*_, **__):
    wait()
    return ""
for _ in range(12):
    call("input_ids", key="{KEY}")  # or {KEY}
    call(f'''
        {KEY} {{call()}}
        {KEY}''')
    call("{KEY[:10]}"  # the rest is {KEY[10:]}
         "{KEY[10:]}")
    call({"0, " * 61}"{KEY}")
    process.stalltrace_step()
"""


def check_outputs(folder):
    """Returns the JSON report."""
    commands = [["report", "--stacks"], ["export", "--format=folded"]]
    commands += [["export", "--format=perfetto"], ["baseline", "-o", "-"]]
    forms = ["json", "markdown", "junit", "sarif", "github", "html"]
    for verb, *options in commands + [["check", "--format", form] for form in forms]:
        output = stalltrace(verb, folder, *options, status=None).stdout
        assert output and KEY[:6] not in output and KEY[-6:] not in output, options
    return Recording(folder, None).json()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_key_on_a_line_of_the_stack_goes_nowhere(tmp_path, line_end):
    (script := tmp_path / "leaks.py").write_text(LEAKS, newline=line_end)
    os.utime(script, (1, 1))
    folder = record(tmp_path, sys.executable, "-S", script).directory
    lines = json.loads((folder / "names.json").read_text())["sources"][str(script)]
    assert lines["10"] == 'call("input_ids", key="...")  # or ...'
    assert lines["11"] == "call(f''' ...{call()} ...''')"
    assert lines["14"] == 'call("..." "...")'
    for path in folder.iterdir():
        assert not any(piece.encode() in path.read_bytes() for piece in (KEY[:6], KEY[-6:]))
    assert check_outputs(folder)["per_step"]["syncs"] == 5


def test_nor_does_one_that_an_earlier_release_saved(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "traces" / "v1-1", tmp_path / "traces")
    names = json.loads((folder / "names.json").read_text())
    for path, lines in names["sources"].items():
        if path.endswith("train.py"):
            lines.update(dict.fromkeys(lines, f'log("{KEY}", "loss", "{KEY[:8]}...'))
    (folder / "names.json").write_text(json.dumps(names))
    sources = {finding["source"] for finding in check_outputs(folder)["findings"]}
    assert sources == {'log("...", "loss", "...'}
    stalltrace("check", folder, "--baseline", folder / "baseline.json")


@pytest.mark.parametrize(("name", "is_quoted"), [("train.py", True), ("credentials", False)])
def test_a_snapshot_gets_only_python_files_quoted(tmp_path, name, is_quoted):
    (named := tmp_path / name).write_text("user = somebody\n")
    os.utime(named, (1, 1))
    frames = [{"filename": str(named), "line": 1, "name": "main"}]
    blocks = [{"size": 2 << 20, "state": "inactive"}]
    segment = {"address": 100 << 20, "total_size": 2 << 20, "blocks": blocks}
    entry = {"addr": 100 << 20, "size": 512, "frames": frames, "time_us": 17 * 10**14}
    entries = [entry | {"action": action} for action in ("alloc", "free_completed")]
    snapshot = {"segments": [segment], "device_traces": [entries]}
    (tmp_path / "dump").write_bytes(pickle.dumps(snapshot))
    stalltrace("import", "-o", tmp_path / "traces", tmp_path / "dump")
    assert ("somebody" in Recording(tmp_path / "traces", None).text("--format=html")) == is_quoted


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
