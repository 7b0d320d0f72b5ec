import os
import pty
import signal
import subprocess
import sys

import pytest

from harness import BUILD, STALLTRACE, execute, record, stalltrace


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


PASSED_ON = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTERM"]
LISTENER = f"""
import signal
wanted = [signal.Signals[name] for name in {PASSED_ON}]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(flush=True)
while True:
    print(signal.sigwait(wanted).name, flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_job_once(tmp_path, send):
    command = [STALLTRACE, "run", "-o", tmp_path, "--", sys.executable, "-c", LISTENER]
    options = {"stdout": subprocess.PIPE, "start_new_session": True, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            process.stdout.readline()
            for name, other in zip(PASSED_ON, PASSED_ON[3:] + PASSED_ON[:3], strict=True):
                send(process.pid, signal.Signals[name])
                assert process.stdout.readline() == f"{name}\n"
                # A duplicate of that signal would arrive before both of these have been forwarded.
                for _ in range(2):
                    os.kill(process.pid, signal.Signals[other])
                    assert process.stdout.readline() == f"{other}\n"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "PIPE"])
def test_run_ends_by_the_signal_that_ended_the_job(tmp_path, name):
    script = f"ulimit -c 0; kill -{name} $$"
    result = record(tmp_path, "sh", "-c", script, status=-signal.Signals[f"SIG{name}"]).result
    assert "sh was ended by a signal" in result.stderr


def test_the_job_ignores_and_blocks_only_what_it_would_without_run(tmp_path):
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    options = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    results = [record(tmp_path, *command, **options).result, execute(*command, **options)]
    # posix_spawn has its own way with the two signals that libc keeps for itself.
    masks = [[int(word, 16) & ~(3 << 31) for word in r.stdout.split()[1::2]] for r in results]
    assert masks[0] == masks[1] and masks[0][1] & 1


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
