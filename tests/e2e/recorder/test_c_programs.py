"""Programs with no Python, and what happens to the job when recording goes wrong."""

import resource
import shutil

import pytest

from harness import (
    CUDA,
    PROGRAMS,
    RECORDER,
    STALLTRACE,
    Recording,
    compile_c,
    execute,
    line_of,
    linked_to,
    notices,
    real_cudart,
    record,
)

LOOP = PROGRAMS / "recorder/loop.c"
OUTPUT = "read 1, own file has 0 bytes\n"


def preloaded(program, *arguments, out, **options):
    env = {"LD_PRELOAD": RECORDER, "STALLTRACE_OUT": out, "STALLTRACE_NULL_DEVICE": "1"}
    return Recording(out, execute(program, *arguments, env=env, **options))


@pytest.mark.parametrize("cuda", CUDA)
def test_findings_have_source_lines_from_dwarf(tmp_path, cuda):
    program = compile_c(tmp_path / "loop", LOOP, *linked_to(real_cudart(cuda)), cuda=cuda)
    recording = record(tmp_path, program)
    report = recording.json()
    assert recording.result.stdout == OUTPUT
    assert [(f["rule"], f["category"], f["function"], f["line"]) for f in report["findings"]] == [
        ("sync-h2d-copy", "CLIP", "clip_gradients", line_of(LOOP, "blocking upload")),
        ("explicit-sync", "UNKNOWN", "step", line_of(LOOP, "wait for the kernel")),
        ("sync-d2h-copy", "UNKNOWN", "step", line_of(LOOP, "awaited download")),
    ]
    assert report["findings"][0]["file"] == "tests/programs/recorder/loop.c"
    assert "cudaMemcpyAsync" in report["findings"][0]["fix"]
    counters = ["syncs", "h2d_copies", "d2h_copies", "d2d_copies", "launches"]
    assert [report["per_step"][counter] for counter in counters] == [3, 2, 1, 1, 1]
    assert [report["totals"][counter] for counter in counters] == [36, 24, 12, 12, 12]


def test_a_stripped_program_gets_addresses_not_a_neighbours_name(c_loop, tmp_path):
    execute("strip", c_loop, "-o", tmp_path / "bare")
    findings = record(tmp_path, tmp_path / "bare").json()["findings"]
    assert [f["rule"] for f in findings] == ["sync-h2d-copy", "explicit-sync", "sync-d2h-copy"]
    assert all(finding["function"].startswith("bare+0x") for finding in findings)


def test_a_stripped_programs_baseline_is_the_same_each_time(c_loop, tmp_path):
    execute("strip", c_loop, "-o", tmp_path / "bare")
    traces = record(tmp_path, tmp_path / "bare").directory
    assert len({execute(STALLTRACE, "baseline", traces, "-o", "-").stdout for _ in range(20)}) == 1


def test_with_no_steps_sites_are_notes_and_the_gate_is_undecided(c_loop, tmp_path):
    recording = record(tmp_path, c_loop, "12", "no-steps")
    report = recording.json()
    assert [(f["severity"], f["count"]) for f in report["findings"]] == [("note", 12)] * 3
    assert "stalltrace_step()" in notices(report)["no-steps"]
    assert "12 in the run" in recording.text() and recording.check() == 3


def test_saved_names_outlive_the_program(c_loop, tmp_path):
    program = shutil.copy(c_loop, tmp_path)
    recording = record(tmp_path, program)
    before = recording.json()
    shutil.copy(shutil.which("true"), program)
    moved = Recording(recording.directory.rename(tmp_path / "moved"), recording.result)
    assert moved.json() == before

    (moved.directory / "names.json").write_text("{ damaged")
    report = moved.json()
    assert "has changed since the job ran" in notices(report)["missing-names"]
    assert not report["complete"] and report["findings"][0]["function"].startswith("loop+0x")


@pytest.mark.parametrize("mode", ["fork", "close-all"])
def test_a_job_that_forks_or_takes_our_descriptor_is_unharmed(c_loop, tmp_path, mode):
    recording = record(tmp_path, c_loop, "12", mode)
    report = recording.json()
    assert recording.result.stdout == OUTPUT
    assert (report["complete"], report["totals"]["syncs"]) == (True, 36)
    assert len(list(recording.directory.glob("*.trace"))) == 1


def test_a_thread_with_a_small_stack_is_counted_but_not_unwound(c_loop, tmp_path):
    report = record(tmp_path, c_loop, "12", "small-stack").json()
    assert report["totals"]["syncs"] == 48 and "48 KB" in notices(report)["no-native-stacks"]


def test_a_killed_job_keeps_its_finished_steps(c_loop, tmp_path):
    report = record(tmp_path, c_loop, "12", "kill", status=-9).json()
    assert (report["steps"], report["complete"], len(report["findings"])) == (12, False, 3)
    assert "killed" in notices(report)["unfinished-trace"]


def test_a_failed_job_is_named(c_loop, tmp_path):
    report = record(tmp_path, c_loop, "12", "exit", status=7).json()
    assert report["complete"] and notices(report) == {"job-failed": "loop exited with status 7."}


def test_an_unwritable_folder_costs_one_warning(c_loop, tmp_path):
    (tmp_path / "file").touch()
    result = preloaded(c_loop, out=tmp_path / "file" / "traces").result
    assert result.stdout == OUTPUT
    assert len(result.stderr.splitlines()) == 1 and "Not a directory" in result.stderr


def test_a_file_size_limit_stops_the_recording_not_the_job(c_loop, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    recording = preloaded(c_loop, "1000", out=tmp_path, preexec_fn=limit)
    assert recording.result.stdout == OUTPUT and "File too large" in recording.result.stderr
    assert not recording.json()["complete"] and recording.json()["steps"] > 3


def test_a_process_without_cuda_leaves_nothing(tmp_path):
    result = preloaded("bash", "-c", "cd /; echo $STALLTRACE_OUT", out="out", cwd=tmp_path).result
    assert (result.stdout, result.stderr) == (f"{tmp_path}/out\n", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("null_device", [False, True])
def test_a_static_runtime_is_never_reported_as_clean(tmp_path, null_device):
    program = compile_c(tmp_path / "static", LOOP, CUDA[13] / "lib" / "libcudart_static.a", "-ldl")
    # An empty driver library, which NVIDIA's runtime loads, rejects and closes.
    compile_c(tmp_path / "libcuda.so.1", "-shared", "-Wl,-soname,libcuda.so.1", "-xc", "/dev/null")
    env = {"LD_LIBRARY_PATH": tmp_path}
    recording = record(tmp_path, program, null_device=null_device, env=env, status=1)
    report = recording.json()
    assert "-cudart shared" in notices(report)["no-cuda-calls"]
    assert not report["complete"] and recording.check() == 3
    assert recording.text().startswith("INCONCLUSIVE")


def test_a_pytorch_without_our_hook_points_is_missing_coverage(tmp_path):
    library = tmp_path / "libtorch_cpu.so"
    compile_c(library, "-shared", f"-Wl,-soname,{library.name}", "-xc", "/dev/null")
    libraries = ["-Wl,--no-as-needed", *linked_to(library), *linked_to(real_cudart(13))]
    report = record(tmp_path, compile_c(tmp_path / "loop", LOOP, *libraries)).json()
    assert any("hook point for backward passes" in n["message"] for n in report["notices"])
    assert not report["complete"]
