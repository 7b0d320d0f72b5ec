"""Importing PyTorch profiles: those that the tests write, and the real profiler's."""

import random
import re

import pytest

from harness import (
    CPU_TORCH,
    LOOPBACK,
    PROGRAMS,
    ROOT,
    alarms,
    changes,
    execute,
    findings_of,
    line_of,
    notices,
    stalltrace,
)
from profiles import EPOCH_NS, MAIN, TICK_NS, Profile, import_files, imported, loop

NEVER_RUN = {"repeated-upload", "per-hook-work", "repeated-work", "reduce-during-accumulation"}
NEVER_RUN |= {"collective-mismatch", "recompile", "graph-break", "costly-setting"}
NEVER_RUN |= {"gc-pause", "host-stall"}
NEVER_RUN |= {"input-stall", "straggler"}  # these profiles have no DataLoader
NEVER_RUN |= {"host-growth"}
NEVER_RUN |= {
    "slow-precision",
    "unaligned-shape",
    "slow-path",
    "per-tensor-launches",
    "unfused-chain",
}


def sites(report, *fields):
    return {(f["rule"], *(f[field] for field in fields)) for f in report["findings"]}


def by_category(report, counter):
    return {name: row[counter] for name, row in report["categories"].items() if row[counter]}


def varied(**metadata):
    profile = Profile(**metadata)
    for _ in profile.steps():
        with profile.range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"):
            profile.launch("aten::stack")
        profile.to("HtoD", 4096)
        profile.forward()
        profile.backward(lambda: profile.collective("all_reduce", 1 << 20))
        profile.launch("aten::_foreach_norm")
        profile.read("aten::is_nonzero", ns=1234)
        profile.launch("aten::_foreach_mul_")
        profile.update()
        with profile.range("## log ##"):
            profile.read()
    return profile.stop()


def test_a_clean_loop_passes_and_says_what_was_not_looked_at(tmp_path):
    report = imported(tmp_path, loop()).gate()
    assert (report["verdict"], report["source"], report["findings"]) == ("pass", "profile", [])
    assert (report["steps"], report["steady_steps"], report["per_step"]["syncs"]) == (3, 3, 0)
    assert set(report["rules_not_run"]) == NEVER_RUN | {"memory-growth"}
    assert all(rule in notices(report)["rules-not-run"] for rule in report["rules_not_run"])
    unknown = {name for name, count in report["per_step"].items() if count is None}
    assert unknown == {
        f"{kind}tensor_{unit}" for kind in ("", "cpu_") for unit in ("allocs", "bytes")
    } | {"host_allocs"}
    assert report["hooks"] is None and report["backward"]["passes"] == 1


def test_operators_alone_give_categories_and_places(tmp_path):
    report = imported(tmp_path, varied()).json()
    launches = {"DATA": 1, "FORWARD": 2, "BACKWARD": 4, "NET": 1, "CLIP": 2, "OPTIMIZER": 1}
    assert by_category(report, "launches") == launches | {"UNKNOWN": 1}
    assert sites(report, "severity", "category", "function", "operation", "max_bytes") == {
        ("sync-h2d-copy", "warning", "DATA", "aten::to", "to", 4096),
        ("sync-d2h-copy", "warning", "CLIP", "gradient clipping", "__bool__", 4),
        ("sync-d2h-copy", "note", "UNKNOWN", "## log ##", "item", 4),
    }
    (clipping,) = [finding for finding in report["findings"] if finding["category"] == "CLIP"]
    assert clipping["blocked_ms"] == pytest.approx((TICK_NS + 1234) / 1e6, abs=1e-9)
    (row,) = report["collectives"]
    assert (row["bytes"], row["group_size"], row["cross_host_bytes"]) == (4 << 20, None, None)


def test_order_and_spelling_do_not_matter(tmp_path):
    job = {"distributedInfo": {"rank": 3, "world_size": 4}}
    shuffled = varied(**job)
    random.Random(0).shuffle(shuffled.events)
    forms = [
        varied(**job).text(),
        shuffled.text(metadata_last=True),
        varied(**job).as_old_release().text(),
        re.sub(r'"ts":(\d+)\.(\d+)', r'"ts":\1\2e-3', varied(**job).text()),
    ]
    traces = [imported(tmp_path / str(n), form).directory for n, form in enumerate(forms)]
    assert len({(directory / "imported-3.trace").read_bytes() for directory in traces}) == 1


def waits(profile):
    with profile.range("apart"):
        profile.to("HtoD", 1 << 20, blocking=False)
        profile.call("cudaStreamSynchronize")
    with profile.range("pinned"):
        profile.to("HtoD", 1 << 20, blocking=False, host="Pinned")
    with profile.range("direct"):
        profile.copy("DtoH", 8, call="cudaMemcpy")
    with profile.range("polled"):
        profile.call("cudaEventQuery")
        profile.call("cudaEventSynchronize")
    with profile.range("the allocator polls"):
        with profile.operators("aten::empty"):
            profile.call("cudaEventQuery")
        profile.call("cudaEventSynchronize")
    with profile.range("overlapped"):
        profile.to("DtoH", 4, blocking=False, host="Pinned")
        profile.call("cudaEventRecord")
        profile.launch("aten::mul")
        profile.call("cudaEventSynchronize")
    with profile.range("DistributedDataParallel.forward"):
        for name in "cudaEventSynchronize", "cudaEventSynchronize", "cudaEventElapsedTime":
            profile.call(name)
    with profile.range(f"batch {profile.correlation}"), profile.operators("aten::index"):
        profile.read("aten::nonzero")
    with profile.operators("Torch-Compiled Region: 0/0"):
        profile.read()
    with profile.operators("c10d::barrier"):
        profile.call("cudaStreamSynchronize")
    profile.thread = 102
    with profile.range("gloo:all_reduce"):
        profile.call("cudaStreamSynchronize")
    profile.thread = MAIN
    profile.call("cudaDeviceSynchronize")


def test_each_kind_of_wait_is_distinguished_from_the_others(tmp_path):
    report = imported(tmp_path, loop(waits)).json()
    assert sites(report, "severity", "function", "operation", "per_step") == {
        ("pageable-async-copy", "warning", "apart", "to", 1),
        ("explicit-sync", "warning", "apart", "cudaStreamSynchronize", 1),
        ("sync-d2h-copy", "note", "direct", "cudaMemcpy", 1),
        ("explicit-sync", "note", "polled", "cudaEventSynchronize", 1),
        ("explicit-sync", "warning", "the allocator polls", "cudaEventSynchronize", 1),
        ("explicit-sync", "note", "overlapped", "cudaEventSynchronize", 1),
        ("sync-d2h-copy", "note", "batch N", "__getitem__", 1),
        ("sync-d2h-copy", "note", "Torch-Compiled Region: 0/0", "item", 1),
        ("explicit-sync", "warning", "c10d::barrier", "c10d::barrier", 1),
        ("explicit-sync", "note", "gloo:all_reduce", "cudaStreamSynchronize", 1),
        ("explicit-sync", "warning", "outside any operator", "cudaDeviceSynchronize", 1),
    }
    assert report["per_step"]["polled_syncs"] == 1


def waits_that_are_no_syncs(profile):
    def ask(times, call="cudaEventQuery", pause_ns=0):
        for _ in range(times):
            profile.call(call)
            profile.tick(pause_ns)

    with profile.range("pageable"):
        profile.to("DtoH", 4, blocking=False)
    with profile.range("spin"):
        profile.launch("aten::mul")
        ask(20, "cudaStreamQuery")
    with profile.range("timeout"), profile.operators("record_param_comms"):
        ask(3, pause_ns=1_100_000)
    with profile.range("a few events"):
        ask(3)
    with profile.range("the allocator"), profile.operators("aten::empty"):
        ask(20)
    with profile.range("asks first"):
        ask(1, "cudaStreamQuery")
        profile.call("cudaStreamSynchronize")
    with profile.range("empty_cache"):
        profile.launch("aten::mul")
        ask(3, "cudaFree")
    profile.thread = 102
    ask(20)  # a watchdog
    profile.thread = 103
    with profile.range("background"), profile.operators("aten::copy_"):
        work = "gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", {"bytes": 8, "stream": 20}
        profile.call("cudaMemcpyAsync", work)
        profile.call("cudaStreamSynchronize")
    profile.thread = MAIN


def test_waits_that_are_no_sync_calls_are_found_and_near_misses_are_not(tmp_path):
    report = imported(tmp_path, loop(waits_that_are_no_syncs)).json()
    assert {f["function"]: (f["wait"]["kind"], f["severity"]) for f in report["findings"]} == {
        "pageable": ("pageable-download", "note"),
        "spin": ("query-loop", "warning"),
        "timeout": ("query-loop", "warning"),
        "asks first": ("stream", "warning"),
        "empty_cache": ("free", "warning"),
        "background": ("blocking-copy", "note"),
    }
    counts = [report["per_step"][name] for name in ("syncs", "stalls", "background_syncs")]
    assert counts == [5, 3, 1]


def test_graphs_drivers_and_allocations_are_counted_once(tmp_path):
    kernel, copy = ("kernel", "k", {}), ("gpu_memcpy", "Memcpy DtoD", {"bytes": 8})

    def body(profile):
        profile.call("cudaStreamBeginCapture")
        profile.call("cudaLaunchKernel")
        profile.call("cudaStreamEndCapture")
        profile.call("cudaGraphLaunch", kernel, copy, kernel)
        profile.call("cuLaunchKernel", kernel, category="cuda_driver")
        profile.call("INVALID", kernel)
        profile.call("cudaMemsetAsync", ("gpu_memset", "Memset (Device)", {"bytes": 8}))
        profile.copy("PtoP", 8)
        with profile.span("cuda_runtime", "cudaMalloc"):
            profile.call("cuMemCreate", category="cuda_driver")
        with profile.range("empty_cache"):
            profile.call("cudaFree")

    report = imported(tmp_path, loop(body)).json()
    counts = [report["per_step"][n] for n in ("launches", "memsets", "d2d_copies", "device_allocs")]
    assert counts == [8 + 3, 1, 1, 1]
    assert sites(report, "function") == {("allocator-churn", "empty_cache")}
    assert "3 calls" in notices(report)["captured-calls"]
    assert report["gpu_times"]["windows"][0]["unfinished"] == 0


def with_python(call_lines):
    profile = Profile(with_stack=1)

    def python(name, line):
        return profile.python(name, line if call_lines else None)

    def read():
        with python("train.py(2): on_gradient", "x:1"):
            profile.read()

    with python("train.py(30): <module>", "train.py:30"):
        for _ in profile.steps():
            with python("train.py(10): step", "train.py:31"):
                with python("torch/nn/utils/clip_grad.py(5): clip_grad_norm_", "train.py:12"):
                    for _ in range(4):
                        item = f"<built-in method item of Tensor object at {profile.now:#x}>"
                        with python(item, "torch/nn/utils/clip_grad.py:7"):
                            profile.read()
                with python("torch/_tensor.py(570): backward", "train.py:13"):
                    profile.backward(read)
                profile.read("aten::is_nonzero")
    return profile.stop()


@pytest.mark.parametrize(("call_lines", "inner", "outer"), [(True, 7, 12), (False, 5, 10)])
def test_python_frames_give_lines(call_lines, inner, outer, tmp_path):
    report = imported(tmp_path, with_python(call_lines)).json()
    assert sites(report, "severity", "category", "file", "line", "operation") == {
        ("sync-d2h-copy", "error", "CLIP", "torch/nn/utils/clip_grad.py", inner, "item"),
        ("sync-d2h-copy", "note", "BACKWARD", "train.py", 2, "item"),
        ("sync-d2h-copy", "note", "UNKNOWN", "train.py", 10, "__bool__"),
    }
    assert alarms(report)[0]["user_frame"]["line"] == outer
    assert ("`if x`" in notices(report)["first-lines"]) == call_lines


@pytest.mark.parametrize(("reads", "severity"), [(5, "warning"), (16, "error")])
def test_a_few_reads_in_one_range_may_be_a_few_lines(reads, severity, tmp_path):
    def body(profile):
        with profile.range("Forward"):
            for _ in range(reads):
                profile.read()

    report = imported(tmp_path, loop(body)).json()
    assert sites(report, "category", "severity") == {("sync-d2h-copy", "FORWARD", severity)}


def cut_at_both_ends(profile):
    profile.to("HtoD", 4)
    profile.update()
    for step in profile.steps(4):
        profile.train() if step < 3 else profile.to("HtoD", 4)


def from_the_first_step(profile):
    for step in profile.steps(4, first=0):
        if step == 0:
            profile.to("HtoD", 4)
        profile.train()


def without_marks(profile):
    profile.to("HtoD", 4)
    for _ in range(4):
        profile.train()


@pytest.mark.parametrize("job", [cut_at_both_ends, from_the_first_step, without_marks])
def test_partial_and_first_steps_are_not_judged(job, tmp_path):
    profile = Profile()
    job(profile)
    report = imported(tmp_path, profile.stop()).gate()
    assert (report["warmup_steps"], report["steady_steps"]) == (1, 3)
    assert (report["verdict"], report["findings"]) == ("pass", [])
    assert report["per_step"]["launches"] == 8


def test_once_in_three_steps_is_a_note_and_two_steps_are_too_few(tmp_path):
    once = [4]
    report = imported(tmp_path / "3", loop(lambda p: once and p.to("HtoD", once.pop()))).gate()
    assert (report["verdict"], sites(report, "severity")) == ("pass", {("sync-h2d-copy", "note")})
    report = imported(tmp_path / "2", loop(steps=2)).gate()
    assert report["verdict"] == "inconclusive" and "1 more" in notices(report)["too-few-steps"]


def test_lost_work_is_said_and_is_not_idle_time(tmp_path):
    profile = loop(lambda profile: profile.call("cudaMemcpyAsync"))
    kernels = [event for event in profile.events if event["cat"] == "kernel"]
    for kernel in kernels[3], *kernels[-2:]:
        profile.events.remove(kernel)
    kernels[5]["ts"] = 0
    report = imported(tmp_path / "some", profile).json()
    (window,) = report["gpu_times"]["windows"]
    assert (window["dropped"], window["unfinished"]) == (0, 2)
    assert {"lost-gpu-records", "unknown-copies"} <= notices(report).keys()
    profile.events = [event for event in profile.events if event["cat"] != "kernel"]
    report = imported(tmp_path / "all", profile).json()
    assert report["gpu_times"] is None and "no kernel" in notices(report)["no-gpu-times"]


@pytest.mark.parametrize("fault", ["lost", "no time", "before the profile", "far ahead"])
def test_one_bad_kernel_record_costs_only_its_step(tmp_path, fault):
    profile = loop(lambda profile: profile.read())
    kernel = next(event for event in profile.events if event["cat"] == "kernel")
    times = {"no time": 0, "before the profile": EPOCH_NS - 10**9, "far ahead": EPOCH_NS + 10**14}
    if fault in times:
        kernel["ts"] = times[fault]
    else:
        profile.events.remove(kernel)
    report = imported(tmp_path, profile).json()
    assert [row["step"] for row in report["gpu_times"]["steps"]] == [2, 3]
    assert report["findings"][0]["gpu_idle"]["up_to_ms"] > 0
    assert "left out" in notices(report)["lost-gpu-records"]


def test_work_from_before_the_profile_is_in_no_step(tmp_path):
    profile = Profile()
    profile.correlation = 1
    earlier = profile.add("kernel", "k", EPOCH_NS, pid=0, dur=10**6, args={"correlation": 1})
    for _ in profile.steps():
        profile.train()
    for event in profile.events:
        event["ts"] += 10**6 * (event["cat"] == "kernel" and event is not earlier)
    (device,) = imported(tmp_path, profile.stop()).json()["gpu_times"]["devices"]
    assert device["busy_ms"] == pytest.approx(8 * TICK_NS / 1e6)


def test_memory_events_give_a_peak_and_a_leak(tmp_path):
    def body(profile):
        profile.live_bytes = profile.live_bytes or 1 << 24
        with profile.range("keep"), profile.operators("aten::clone"):
            profile.allocate(profile.now - EPOCH_NS, 1 << 20)
        with profile.range("forward"):
            profile.allocate(512, 1 << 22)
        profile.allocate(512, -(1 << 22))

    recording = imported(tmp_path, loop(body, steps=8))
    report = recording.json()
    assert report["memory"]["peak_bytes"] == (16 + 8 + 4) << 20
    assert sites(report, "function", "growth_bytes") == {("memory-growth", "keep", 1 << 20)}
    assert set(report["rules_not_run"]) == NEVER_RUN
    assert "from before the profile 16 MB" in recording.text()


def rank(number, body, host=None):
    job = {"distributedInfo": {"rank": number, "world_size": 2}}
    return loop(body, **job, **({"host_name": host} if host else {}))


def test_ranks_are_joined_by_their_groups(tmp_path):
    def reduce(profile):
        profile.collective("all_reduce", 1 << 20, ranks=[0, 1])

    late = rank(1, reduce, "b")
    late.collective("broadcast", 1, ranks=[0, 1])
    report = imported(tmp_path / "both", rank(0, reduce, "a"), late).gate()
    (row,) = report["collectives"]
    assert (report["verdict"], report["ranks"], row["calls"], row["hosts"]) == ("pass", 2, 1, 2)
    assert report["per_step"]["cross_host_bytes"] == 4 << 20
    report = imported(tmp_path / "one", rank(0, reduce, "a")).gate()
    assert report["verdict"] == "pass" and "rank 1" in notices(report)["missing-rank"]
    assert report["collectives"][0]["hosts"] is report["per_step"]["cross_host_bytes"] is None


@pytest.mark.parametrize("elements", [1, None])
def test_a_collective_of_unknown_size_is_not_called_small(elements, tmp_path):
    profile = rank(0, lambda p: [p.collective("all_reduce", elements) for _ in range(16)])
    report = imported(tmp_path, profile).json()
    assert report["per_step"]["collective_bytes"] == (elements and 64)
    assert bool(findings_of(report, "small-collectives")) == bool(elements)
    assert ("small-collectives" in report["rules_not_run"]) == (not elements)


def test_a_profile_of_cuda_alone_has_collectives_and_no_steps(tmp_path):
    profile = varied()
    profile.events = [e for e in profile.events if e["cat"] not in ("cpu_op", "user_annotation")]
    report = imported(tmp_path, profile).gate()
    assert report["verdict"] == "inconclusive" and not alarms(report)
    assert (report["totals"]["collectives"], report["totals"]["d2h_copies"]) == (3, 6)
    assert "ProfilerActivity.CPU" in notices(report)["no-python-lines"]


def test_the_gate_compares_profiles_and_only_with_their_like(tmp_path):
    clean, slow = imported(tmp_path / "a", loop()), imported(tmp_path / "b", loop(Profile.read, 5))
    baseline = clean.baseline()
    assert clean.gate(baseline)["verdict"] == "pass"
    assert "sync-d2h-copy" in changes(slow.gate(baseline))
    assert "is gone" in stalltrace("diff", slow.directory, clean.directory).stdout
    for other, source in (
        (ROOT / "tests/traces/v1-1/baseline.json", "the recorder"),
        (imported(tmp_path / "c", with_python(True)).baseline(), "a profile with Python stacks"),
    ):
        report = clean.gate(other)
        assert report["verdict"] == "inconclusive" and not report["gate"]["changes"]
        assert f"is from {source}." in notices(report)["other-setup"]


@pytest.mark.parametrize("subject", ["per-hook-work", "tensor_allocs", "peak_bytes", "hook_calls"])
def test_a_budget_for_what_a_profile_lacks_cannot_pass(subject, tmp_path):
    report = imported(tmp_path, loop()).gate(config=f"budget {subject} 0\n")
    assert report["verdict"] == "inconclusive" and subject in notices(report)["missing-count"]


def test_a_rule_can_name_an_annotation(tmp_path):
    (tmp_path / "my.rules").write_text("METRICS annotation LO*\n")
    report = imported(tmp_path, varied()).json("--rules", tmp_path / "my.rules")
    assert ("sync-d2h-copy", "## log ##", "METRICS") in sites(report, "function", "category")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiled")
    execute(CPU_TORCH, PROGRAMS / "import/profiled.py", folder, env=LOOPBACK)
    return folder


@pytest.mark.parametrize("name", ["stacks.json.gz", "operators.json"])
def test_the_real_profiler_is_understood(name, real, tmp_path):
    report = import_files(tmp_path, real / name).gate()
    assert (report["steps"], report["steady_steps"], report["backward"]["passes"]) == (3, 3, 1)
    categories = by_category(report, "cpu_tensor_allocs").keys()
    assert categories >= {"DATA", "FORWARD", "BACKWARD", "CLIP"}
    # It says nothing of the GPU, which is not the same as finding nothing there.
    assert report["verdict"] == "inconclusive" and "no-cuda-calls" in notices(report)
    assert report["per_step"]["syncs"] is None
    (row,) = report["collectives"]
    assert (row["operation"], row["calls"], row["bytes"]) == ("all-reduce", 1, 32)
    if name.startswith("stacks"):
        lines = [
            line_of(PROGRAMS / "import/profiled.py", text) for text in ("def step", "all_reduce")
        ]
        assert row["file"].endswith("profiled.py") and row["line"] in lines
