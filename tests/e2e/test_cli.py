import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from harness import BUILD, STALLTRACE, execute, null_device_alone, record, stalltrace


def test_run_and_report_need_no_directory(c_loop, tmp_path):
    result = execute(STALLTRACE, "run", "--null-device", c_loop, "13", cwd=tmp_path)
    assert "stalltrace report stalltrace-out" in result.stderr
    assert "13 steps" in stalltrace("report", cwd=tmp_path).stdout


def test_run_keeps_an_earlier_recording_unless_asked(c_loop, tmp_path):
    first = record(tmp_path, c_loop, "13")
    (first.directory / "notes.txt").touch()
    assert "--overwrite" in record(tmp_path, c_loop, status=2).result.stderr
    record(tmp_path, "no-such-command", options=["--overwrite"], status=127)
    assert first.json()["steps"] == 13
    second = record(tmp_path, c_loop, "14", options=["--overwrite"]).json()
    assert (second["steps"], second["ranks"]) == (14, 1)
    assert (first.directory / "notes.txt").exists()


def test_run_passes_arguments_input_and_status_through(tmp_path):
    script = 'cat; printf "[%s]" "$@"; exit 42'
    command = ["sh", "-c", script, "sh", "--help", "--", "-o", "a b", ""]
    result = record(tmp_path, *command, input="in", status=42).result
    assert result.stdout == "in[--help][--][-o][a b][]"
    assert "nothing was recorded" in result.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_job_once(tmp_path, send):
    script = (
        "import signal, sys; wanted = {signal.SIGTERM}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, wanted); print(flush=True)\n"
        "first, second = signal.sigtimedwait(wanted, 60), signal.sigtimedwait(wanted, 1)\n"
        "sys.exit(40 + bool(first) + bool(second))"
    )
    command = [STALLTRACE, "run", "-o", tmp_path, "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGTERM)
        assert process.wait(90) == 41


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "stalltrace run -- python train.py"),
        (["reprot"], "Did you mean report?"),
        (["run"], "no command to run"),
        (["run", "--detail", "most", "true"], "'all' or 'default', not 'most'"),
        (["run", "--step-at=", "true"], "--step-at takes a name"),
        (["run", "--count=", "true"], "--count takes a function's name"),
        (["run", "--count=a,b", "true"], "each time, not 'a,b'"),
        (["run", "--count=step()", "true"], "each time, not 'step()'"),
        (["run", *["--count=f"] * 17, "true"], "at most 16 times"),
        (["run", "-o", "/dev/null/x", "true"], "cannot write traces to /dev/null/x"),
        (["report", "--colour"], "Unknown option --colour"),
        (["report", "--format", "yaml"], "The formats are: text, json"),
        (["report", STALLTRACE], "Not a directory"),
        (["report", ".", "b"], "no trace files in ."),
        (["run", "--gpus-per-host=0", "true"], "a whole number from 1, not '0'"),
        (["preload-path", "x"], "takes no arguments"),
    ],
)
def test_a_usage_error_names_its_cause(arguments, message, tmp_path):
    assert message in stalltrace(*arguments, status=2, cwd=tmp_path).stderr


def test_a_report_goes_to_a_file_or_says_why_not(c_loop, tmp_path):
    recording = record(tmp_path, c_loop)
    assert recording.text("-o", tmp_path / "report.txt") == ""
    assert (tmp_path / "report.txt").read_text() == recording.text()
    full = stalltrace("report", recording.directory, "-o", "/dev/full", status=2)
    assert "No space left" in full.stderr


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_terminals(c_loop, tmp_path, no_color, coloured):
    command = [STALLTRACE, "report", record(tmp_path, c_loop).directory]
    reader, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env={"TERM": "xterm", "NO_COLOR": no_color})
    assert os.read(reader, 100).startswith(b"\033[1;31mFAIL" if coloured else b"FAIL")


def test_doctor_records_a_real_loop(any_torch):
    output = execute(STALLTRACE, "doctor", "--", any_torch).stdout
    assert "on the null device: found the steps" in output and "PROBLEM" not in output


def test_doctor_names_what_is_missing():
    assert "No module named 'torch'" in stalltrace("doctor", sys.executable, status=1).stdout
    assert "No such file" in stalltrace("doctor", "no-such-python", status=1).stdout


def test_an_installation_finds_its_recorder(c_loop, tmp_path):
    execute("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path)
    (installed,) = tmp_path.glob("**/bin/stalltrace")
    execute(installed, "run", "--null-device", "-o", tmp_path / "out", c_loop)
    assert str(tmp_path) in execute(installed, "preload-path").stdout
    assert "clip_gradients" in execute(installed, "check", tmp_path / "out", status=1).stdout


def test_gpu_check_without_a_gpu_exits_77(torch):
    env = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU" in execute(torch, "scripts/gpu-check", env=env, status=77).stderr


def test_gpu_check_runs_from_a_copied_build_folder(torch, tmp_path):
    copy = shutil.copytree(BUILD, tmp_path / "copy", ignore=shutil.ignore_patterns("*.p", "demo"))
    libraries = execute("ldd", copy / "stalltrace").stdout.splitlines()
    assert all(str(copy) in line for line in libraries if "libbfd" in line or "libglib" in line)
    assert (copy / "preload" / "lib" / "libunwind.so.8").exists()
    stand_in = null_device_alone().replace(str(BUILD), str(copy))
    command = [torch, copy / "gpu-check", "--models=mlp", "--steps=5", "--rounds=1"]
    output = execute(*command, env={"LD_PRELOAD": stand_in}, cwd=tmp_path).stdout
    assert "not GPU figures" in output and output.count("agrees") == 2
    assert "median step time" in output
