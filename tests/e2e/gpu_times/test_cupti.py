"""--gpu-times, with a stand-in for CUPTI that simulates a GPU, and with the real one and no GPU."""

import pytest

import simulated_gpu
from harness import (
    BUILD,
    EXAMPLES,
    PROGRAMS,
    RECORDER,
    ROOT,
    STALLTRACE,
    TORCH,
    ZEROS,
    compile_c,
    execute,
    findings_of,
    linked_to,
    notices,
    record,
    results,
    site_packages,
)
from mock_runtime import mock_runtime
from profiles import import_files
from simulated_gpu import Timeline, real_cupti

KERNEL, UPLOAD, DEVICE_COPY, MEMSET = 1, 2, 4, 5
UNSEEN, PAGEABLE = 1, 2
EVENT_COPY_H2D = 1
TAKEN = "another profiler uses CUPTI"

# What a step of timed_loop.c queues: kind, name, nanoseconds, bytes, device, flags, and launch.
STEP = [
    (MEMSET, None, 5_000, 64, 0, 0, 0),
    (KERNEL, "forward", 200_000, 0, 0, 0, 1),
    (KERNEL, "gemm", 100_000, 0, 0, UNSEEN, 0),
    (DEVICE_COPY, None, 3_000, 32, 1, UNSEEN, 0),
    (KERNEL, "backward", 300_000, 0, 0, 0, 2),
    (KERNEL, "triton", 20_000, 0, 0, UNSEEN, 0),
    *[(KERNEL, "node", 1_000, 0, 0, 0, 3)] * 3,
    (UPLOAD, None, 5_000, 4, 0, PAGEABLE, 0),
    (KERNEL, "update", 50_000, 0, 0, 0, 4),
]
KERNELS = sum(row[0] == KERNEL for row in STEP)


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    return simulated_gpu.build(tmp_path_factory.mktemp("gpu"), 13)


def assert_left_cupti_clean(recording):
    assert (recording.log["enabled"], recording.log["held"]) == (0, 0)


def assert_says_why(recording, reason, steps):
    """One warning gives the reason, the report repeats it, and the recording is complete."""
    (line,) = [line for line in recording.result.stderr.splitlines() if "GPU times" in line]
    report = recording.json()
    assert reason in line and reason in notices(report)["no-gpu-times"]
    assert report["complete"] and report["steps"] == steps


@pytest.mark.parametrize("cuda", [12, 13])
def test_every_piece_of_work_in_the_timed_steps_is_recorded(cuda, gpu, tmp_path):
    if cuda != gpu.cuda:
        gpu = simulated_gpu.build(tmp_path / "gpu", cuda)
    recording = gpu.record(tmp_path, 30)
    timeline = recording.timeline
    assert timeline.timed_steps() == [(6, 9), (17, 20)]
    for window in timeline.windows:
        work = timeline.queued_in(window)
        assert (window.dropped, window.unfinished) == (0, 0)
        assert [(w.kind, w.name, w.bytes, w.device, w.flags, w.launch) for w in work] == [
            (kind, name, size, device, flags, launch and launch + 4 * step)
            for step in range(4)
            for kind, name, _, size, device, flags, launch in STEP
        ]
        durations = [row[2] for row in STEP] * 4
        assert [w.duration for w in work] == pytest.approx(durations, rel=1e-3, abs=2)
        assert all(w.stream == 7 and w.queued <= w.start for w in work)
    assert len(timeline.work) == 12 * len(STEP), "with the step before and after each window"
    assert "GPU times" not in recording.result.stderr
    assert "no-gpu-times" not in notices(recording.json())
    assert_left_cupti_clean(recording)


def test_work_is_on_the_clock_and_the_threads_of_the_events(gpu, tmp_path):
    timeline = gpu.record(tmp_path, 12).timeline
    copies = [event for event in timeline.events if event.kind == EVENT_COPY_H2D][4:10]
    uploads = [work for work in timeline.work if work.kind == UPLOAD]
    reading_error = 20_000
    for copy, upload in zip(copies, uploads, strict=True):
        assert copy.time - reading_error <= upload.queued
        assert upload.start + upload.duration <= copy.time + copy.duration + reading_error
    main = copies[0].thread
    elsewhere = {work.name for work in timeline.work if work.thread != main}
    assert elsewhere == {"backward", "triton"} and all(work.thread for work in timeline.work)


def test_a_blocking_copy_is_priced_in_the_idle_time_after_it(gpu, tmp_path):
    report = gpu.record(tmp_path, 30).json()
    times, (finding,) = report["gpu_times"], findings_of(report, "sync-h2d-copy")
    assert (times["source"], times["watched_steps"], times["complete"]) == ("cupti", 8, True)
    device = times["devices"][0]
    work = [row for row in STEP if row[4] == 0]
    assert (device["work"], device["unseen_work"]) == (len(work), 2)
    assert device["busy_ms"] == pytest.approx(sum(row[2] for row in work) / 1e6, rel=1e-3)
    assert device["idle_ms"] >= 1, "the loop sleeps that long with nothing queued"
    assert finding["function"] == "clip_gradients"
    assert 0 < finding["gpu_idle"]["up_to_ms"] <= device["idle_ms"]


def test_counts_are_the_same_and_cupti_is_not_called_without_the_option(gpu, tmp_path):
    plain = gpu.record(tmp_path / "plain", 30, options=())
    timed = gpu.record(tmp_path / "timed", 30, options=(), env={"STALLTRACE_GPU_TIMES": 1})
    assert not plain.timeline.work and timed.timeline.windows
    assert plain.log["calls"] == 0
    counts = [recording.json()["totals"] for recording in (plain, timed)]
    for name in "syncs", "h2d_copies", "launches":
        assert counts[0][name] == counts[1][name] > 0


def test_a_long_run_is_watched_ever_more_rarely(gpu, tmp_path):
    recording = gpu.record(tmp_path, 4000, "bare")
    examined = [11, 22, 44, 88, 202, 404, 808, 1616, 3232]
    assert recording.timeline.timed_steps() == [(step - 5, step - 2) for step in examined]
    assert recording.log["rounds"] == len(examined)


def test_records_take_at_most_a_quarter_of_max_size(gpu, tmp_path):
    recording = gpu.record(tmp_path, 210, "wide", options=["--gpu-times", "--max-size=1M"])
    assert recording.timeline.timed_steps()[:3] == [(6, 9), (17, 20), (39, 42)]
    assert len(recording.timeline.work) * 60 <= 2**20 / 4
    assert recording.log["rounds"] == 4


def test_the_end_of_the_run_ends_a_round(gpu, tmp_path):
    recording = gpu.record(tmp_path, 8)
    assert recording.timeline.timed_steps() == [(6, 8)]
    assert_left_cupti_clean(recording)


@pytest.mark.parametrize("withhold", [0, 1])
@pytest.mark.parametrize(
    ("lag", "steps", "timed"),
    [(len(STEP) + 1, 12, [(7, 8)]), (5 * len(STEP) + 1, 41, [(24, 32)])],
)
def test_no_step_is_timed_while_the_gpu_has_unknown_work(
    gpu, tmp_path, withhold, lag, steps, timed
):
    """The host runs over one step ahead of the GPU, or five, which lengthens the second round.
    That spans the examined steps 22 and 33, and neither they nor the next are timed."""
    env = {"SIMULATED_LAG": lag, "SIMULATED_WITHHOLD": withhold}
    timeline = gpu.record(tmp_path, steps, env=env).timeline
    assert timeline.timed_steps() == timed
    ((first, last),), (window,) = timed, timeline.windows
    assert len(timeline.queued_in(window)) == (last - first + 1) * len(STEP)
    assert window.unfinished == 0


def test_lost_records_are_counted(gpu, tmp_path):
    dropped = gpu.record(tmp_path / "a", 12, env={"SIMULATED_DROP": "triton"}).timeline
    assert [window[2:] for window in dropped.windows] == [(6, 0)]
    cut_short = gpu.record(tmp_path / "c", 12, env={"SIMULATED_INCOMPLETE": 1}).timeline
    assert cut_short.windows[0].dropped > 0
    untimed = gpu.record(tmp_path / "b", 12, "lose-times", 7).timeline
    assert [window[2:] for window in untimed.windows] == [(0, 1)]
    assert [work.name for work in untimed.work].count("gemm") == 5


@pytest.mark.parametrize(("version", "most"), [(28, 128), (26, 200)])
def test_buffers_are_refused_only_where_cupti_survives_it(gpu, tmp_path, version, most):
    recording = gpu.record(tmp_path, 12, env={"SIMULATED_HOARD": 200, "SIMULATED_VERSION": version})
    assert recording.log["most_held"] == most
    assert_left_cupti_clean(recording)


def test_a_step_with_endless_work_ends_its_round(gpu, tmp_path):
    recording = gpu.record(tmp_path, 12, "endless-step", 9)
    assert recording.timeline.timed_steps() == [(6, 8)]
    assert recording.timeline.windows[0].dropped == 0


@pytest.mark.parametrize(
    ("mode", "step", "timed"),
    [
        ("profiler", 1, []),
        ("profiler", 9, [(6, 8)]),
        ("profiler", 13, [(6, 9)]),
        ("rude-profiler", 9, [(6, 8)]),
        ("dlsym-profiler", 1, []),
        ("dlsym-profiler", 13, [(6, 9)]),
    ],
)
def test_another_profiler_gets_whole_results(gpu, tmp_path, mode, step, timed):
    recording = gpu.record(tmp_path, 24, mode, step)
    kernels = (25 - step) * KERNELS
    assert recording.result.stdout == f"profiled {kernels} kernels, with 0 strange buffers\n"
    assert recording.timeline.timed_steps() == timed
    assert_says_why(recording, TAKEN, 24)


def test_a_profiler_that_cannot_be_heard_keeps_cupti_once_it_has_it(gpu, tmp_path):
    recording = gpu.record(tmp_path, 24, "dlsym-profiler", 8, env={"SIMULATED_ALLOW_TAGS": 1})
    assert int(recording.result.stdout.split()[1]) >= 17 * KERNELS
    assert not recording.timeline.windows
    assert_says_why(recording, TAKEN, 24)


@pytest.mark.parametrize(("step", "timed"), [(1, []), (13, [(6, 9)])])
def test_no_round_starts_once_python_can_call_cupti(gpu, tmp_path, step, timed):
    """The module's path is as in NVIDIA's cupti-python 13.4."""
    source = tmp_path / "module.c"
    source.write_text("void PyInit_cupti(void) {}\n")
    (tmp_path / "cupti").mkdir()
    path = tmp_path / "cupti/cupti.cpython-311-x86_64-linux-gnu.so"
    module = compile_c(path, "-shared", "-fPIC", source)
    recording = gpu.record(tmp_path, 24, "import", step, env={"MODULE": module})
    assert recording.timeline.timed_steps() == timed
    assert recording.log["rounds"] == len(timed) == bool(recording.log["calls"])
    assert_says_why(recording, "imported cupti-python", 24)


def test_calls_of_cupti_are_passed_on_without_the_option(gpu, tmp_path):
    recording = gpu.record(tmp_path, 8, "profiler", 1, options=())
    assert recording.result.stdout.startswith(f"profiled {8 * KERNELS} kernels")
    assert recording.log["calls"] == 0


def test_a_forked_child_leaves_cupti_alone(gpu, tmp_path):
    recording = gpu.record(tmp_path, 12, "fork", 8)
    timelines = [Timeline(path) for path in recording.directory.glob("*.trace")]
    assert sorted(timeline.timed_steps() for timeline in timelines) == [[], [(6, 9)]]
    assert "forked from one that used CUPTI" in recording.result.stderr


@pytest.mark.parametrize(("step", "timed"), [(4, (8, 10)), (10, (6, 9))])
def test_cupti_is_not_switched_during_a_capture(gpu, tmp_path, step, timed):
    timeline = gpu.record(tmp_path, 12, "capture", step).timeline
    assert timeline.timed_steps()[0] == timed


def test_cupti_is_stopped_when_the_recording_is(gpu, tmp_path):
    recording = gpu.record(tmp_path, 30, "full-disk", 7)
    assert "Recording stops here" in recording.result.stderr
    assert_left_cupti_clean(recording)


@pytest.mark.parametrize(
    ("arguments", "env", "reason"),
    [
        ([12], {"SIMULATED_DRIVER_IS_IDLE": 1}, "has not started a CUDA driver"),
        ([12], {"SIMULATED_SUBSCRIBE": 39}, TAKEN),
        ([12], {"SIMULATED_SUBSCRIBE": 15}, "NOT_INITIALIZED; CUPTI may be too new for the driver"),
        ([12], {"SIMULATED_VERSION": 140000}, "not that of CUDA 12 or 13"),
        ([12], {"SIMULATED_REFUSED_KIND": 10}, "cuptiActivityEnable failed"),
        ([12], {"CUDA_INJECTION64_PATH": "/opt/tool.so"}, "Nsight or another tool"),
        ([12], {"SIMULATED_LAG": 1000}, "still busy with earlier steps"),
        ([12, "set-clock", 7], {}, "clock was set"),
        ([3], {}, "ended before step 6"),
        ([5], {}, "ended before step 6"),
    ],
)
def test_one_line_says_why_there_are_no_times(gpu, tmp_path, arguments, env, reason):
    recording = gpu.record(tmp_path, *arguments, env=env)
    assert not recording.timeline.work and not recording.timeline.windows
    assert_says_why(recording, reason, arguments[0])
    assert_left_cupti_clean(recording)


def test_a_job_that_leaves_at_once_is_not_held_up_by_cupti(gpu, tmp_path):
    assert_says_why(gpu.record(tmp_path, 12, "_exit", 8), "left by _exit", 7)


def test_detail_all_leaves_no_step_to_time(gpu, tmp_path):
    command = [STALLTRACE, "run", "-o", tmp_path, "--gpu-times", "--detail=all", "--", "true"]
    assert "--detail all leaves none" in execute(*command, status=2).stderr
    env = {"STALLTRACE_GPU_TIMES": 1, "STALLTRACE_DETAIL": "all", "STALLTRACE_OUT": tmp_path}
    result = execute(gpu.loop, 12, env=env | {"LD_PRELOAD": RECORDER})
    assert result.stderr.count("--detail all leaves no step") == 1


@pytest.fixture(scope="module")
def plain_loop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return compile_c(
        folder / "loop", PROGRAMS / "recorder/loop.c", *linked_to(mock_runtime(folder, 13))
    )


@pytest.mark.parametrize("cuda", [12, 13])
def test_the_real_cupti_with_no_driver(cuda, plain_loop, c_loop, tmp_path):
    """With no driver, calling CUPTI 13.2 overflows the stack. On the null device, 12.9 does too."""
    options = {"options": ["--gpu-times"], "env": {"LD_PRELOAD": real_cupti(cuda)}}
    recording = record(tmp_path / "none", plain_loop, 24, null_device=False, **options)
    assert_says_why(recording, "has not started a CUDA driver", 24)
    assert recording.json()["per_step"]["syncs"] == 3
    assert_says_why(record(tmp_path / "null", c_loop, 24, **options), "the null device has no", 24)
    options["env"] = {"LD_PRELOAD": f"{real_cupti(cuda)} {BUILD}/preload/nulldev/libcuda.so.1"}
    recording = record(tmp_path / "driver", plain_loop, 24, null_device=False, **options)
    assert_says_why(recording, "the null device has no", 24)


@pytest.mark.parametrize(
    ("cupti", "reason"),
    [("", "has not loaded libcupti"), (real_cupti(12), "cuptiSubscribe failed with CUPTI_ERROR_")],
    ids=["none", "real"],
)
def test_a_driver_without_a_cupti_that_works(cupti, reason, plain_loop, tmp_path):
    source = tmp_path / "driver.c"
    source.write_text("int cuDeviceGetCount(int *count) { *count = 1; return 0; }\n")
    driver = compile_c(tmp_path / "driver.so", "-shared", "-fPIC", source)
    options = {"options": ["--gpu-times"], "env": {"LD_PRELOAD": f"{driver} {cupti}"}}
    assert_says_why(record(tmp_path, plain_loop, 24, null_device=False, **options), reason, 24)


@pytest.mark.parametrize(
    ("build", "first", "timed"),
    [
        ("newest", 11, [(6, 8)]),
        pytest.param("newest", 3, [], marks=pytest.mark.long),
        pytest.param("oldest", 11, [(6, 8)], marks=pytest.mark.long),
    ],
)
def test_torch_profiler_gets_whole_results(gpu, tmp_path, build, first, timed):
    """The real one, on the simulated GPU. It starts a step before `first`: in a round, or not."""
    if not (site_packages(TORCH[build]) / "nvidia/cu13").exists():
        gpu = simulated_gpu.build(tmp_path / "gpu", 12)
    job = [EXAMPLES / "clipping_bug.py", "--model=mlp", "--steps=18"]
    script = ROOT / "scripts/checks/gpu_check/jobs/gpu_profile.py"
    command = [TORCH[build], script, tmp_path / "profile.json", first, 4, *job]
    env = ZEROS | {"LD_PRELOAD": gpu.in_front_of_the_null_device()}
    recording = record(tmp_path, *command, options=["--gpu-times"], env=env)
    assert_says_why(recording, TAKEN, 18)
    report = recording.json()
    assert not [f for f in report["findings"] if f["file"].endswith("autograd/profiler.py")]
    counts = report["per_step"]
    work = sum(counts[name] for name in ("launches", "memsets", "h2d_copies", "d2d_copies"))
    assert results(recording)[0]["work"] == work > 30
    (path,) = recording.directory.glob("*.trace")
    timeline = Timeline(path)
    assert timeline.timed_steps() == timed
    for window in timeline.windows:
        numbers = [each.launch for each in timeline.queued_in(window) if each.kind == KERNEL]
        assert numbers == list(range(1, 3 * counts["launches"] + 1))
        assert len({each.thread for each in timeline.work}) == 2, "autograd has its own"


@pytest.mark.parametrize("build", ["newest", "oldest"])
@pytest.mark.long
def test_a_real_profile_has_the_findings_of_its_recording(gpu, tmp_path, build):
    """One run, seen by the recorder and by torch.profiler with Python's stacks."""
    if not (site_packages(TORCH[build]) / "nvidia/cu13").exists():
        gpu = simulated_gpu.build(tmp_path / "gpu", 12)
    profile = tmp_path / "profile.json"
    env = ZEROS | {"LD_PRELOAD": gpu.in_front_of_the_null_device()}
    recording = record(
        tmp_path, TORCH[build], PROGRAMS / "gpu_times/profiled_copies.py", profile, env=env
    )
    reports = recording.json(), import_files(tmp_path / "imported", profile).json()
    # The oldest gives a function's first line, and not that of its call.
    fields = [
        "function",
        "rule",
        "severity",
        "category",
        "per_step",
        *["line"] * (build == "newest"),
    ]
    recorded, imported = (
        {tuple(map(f.get, fields)) for f in report["findings"]} for report in reports
    )
    assert imported == recorded
    assert {finding[:2] for finding in imported} == {
        ("upload_limit", "sync-h2d-copy"),
        ("upload_pageable", "pageable-async-copy"),
        ("read_loss", "sync-d2h-copy"),
        ("wait", "explicit-sync"),
    }
    for counter in "syncs", "h2d_copies", "d2h_copies", "launches":
        assert reports[0]["per_step"][counter] == reports[1]["per_step"][counter]
