"""A job imports the same from each profile format, and a notice says what a format lacks."""

import sys
from functools import partial

import pytest

from harness import ROOT, STALLTRACE, execute, notices
from profile_formats import as_2021, as_cuspy, as_rocm, of, without, without_syncs
from profiles import AUTOGRAD, MAIN, Profile, imported, loop
from trace_reader import RECORD_EVENT, records

COUNTS = "syncs", "h2d_copies", "h2d_bytes", "d2h_copies", "d2h_bytes", "d2d_copies", "launches"
COUNTS += "memsets", "device_allocs", "pinned_allocs"
FORMATS = {
    "kineto": lambda profile: profile,
    "cuspy": as_cuspy,
    "2021": as_2021,
    "rocm": as_rocm,
    "older rocm": lambda profile: as_rocm(profile, "size"),
}


def sites(report, *fields):
    return {(f["rule"], *(f[field] for field in fields)) for f in report["findings"]}


def launches(report):
    return {name: row["launches"] for name, row in report["categories"].items() if row["launches"]}


HOST_TO_HOST = "gpu_memcpy", "Memcpy HtoH (Pinned -> Pinned)", {"bytes": 2}


def job():
    profile = Profile()
    for _ in profile.steps():
        with profile.range("load"):
            profile.to("HtoD", 4096)
            profile.to("HtoD", 1 << 20, blocking=False, host="Pinned")
        profile.forward()
        profile.backward(lambda: profile.call("cudaMemsetAsync", ("gpu_memset", "Memset", {})))
        profile.update()
        with profile.range("log"):
            profile.read()
            profile.to("DtoH", 64, blocking=False, host="Pinned")
            profile.copy("DtoD", 8)
            profile.call("cudaMemcpyAsync", HOST_TO_HOST)
            profile.launch("aten::mean")
            profile.call("cudaDeviceSynchronize")
    return profile.stop()


def check_import(*paths, status=0, program=STALLTRACE):
    script = ROOT / "scripts/checks/check-import"
    return execute(sys.executable, script, "--stalltrace", program, *paths, status=status).stdout


@pytest.mark.parametrize("form", FORMATS)
def test_counts_categories_and_findings_are_the_same(form, tmp_path):
    report = imported(tmp_path, FORMATS[form](job())).gate()
    assert (report["steps"], report["steady_steps"], report["backward"]["passes"]) == (3, 3, 1)
    counts = [report["per_step"][name] for name in COUNTS]
    assert counts == [3, 2, 4096 + (1 << 20), 2, 4 + 64, 1, 9, 1, 0, 0]
    assert launches(report) == {"FORWARD": 2, "BACKWARD": 4, "OPTIMIZER": 1, "UNKNOWN": 2}
    device_sync = "hipDeviceSynchronize" if "rocm" in form else "cudaDeviceSynchronize"
    assert sites(report, "category", "function", "operation", "count") == {
        ("sync-h2d-copy", "DATA", "load", "to", 3),
        ("sync-d2h-copy", "UNKNOWN", "log", "item", 3),
        ("explicit-sync", "UNKNOWN", "log", device_sync, 3),
    }
    assert not {"no-sync-calls", "unknown-copies"} & notices(report).keys()
    is_unknown = "pageable-async-copy" in report["rules_not_run"]
    assert is_unknown == ("unknown-pinning" in notices(report)) == ("rocm" in form)
    assert "the same" in check_import(*(tmp_path / "profiles").iterdir())


def events_of(recording):
    """Each event's thread, kind and flags."""
    (path,) = recording.directory.glob("*.trace")
    rows = [row[1] for row in records(path) if row[0] == RECORD_EVENT]
    fields = (4, 8), (8, 10), (10, 12)
    return [tuple(int.from_bytes(row[a:b], "little") for a, b in fields) for row in rows]


@pytest.mark.parametrize("form", FORMATS)
def test_what_may_wait_keeps_its_thread_direction_and_memory(form, tmp_path):
    upload, download, device_free, pinned_alloc, pinned_free = 1, 2, 12, 15, 16
    asynchronous, for_cache, after_work = 1, 32, 256
    pageable, pinned = (4096, 4096) if "rocm" in form else (2, 0)  # ROCm does not say

    def in_hook():
        profile.to("DtoH", 8, blocking=False)
        profile.call("cudaFreeHost")

    profile = Profile()
    for _ in profile.steps(1):
        profile.to("HtoD", 8, blocking=False)
        profile.to("DtoH", 8, blocking=False, host="Pinned")
        profile.call("cudaHostAlloc")
        profile.call("cudaFree")
        profile.forward()
        profile.backward(in_hook)
    expected = [
        (MAIN, upload, asynchronous | pageable),
        (MAIN, download, asynchronous | pinned),
        (MAIN, pinned_alloc, for_cache),
        (MAIN, device_free, for_cache),
        (AUTOGRAD, download, asynchronous | pageable),
        (AUTOGRAD, pinned_free, for_cache),
    ]
    events = events_of(imported(tmp_path, FORMATS[form](profile.stop())))
    events = [(thread, kind, flags & ~after_work) for thread, kind, flags in events]
    assert [event for event in events if event[1] in {row[1] for row in expected}] == expected


def test_cuspy_needs_no_sync_to_pass(tmp_path):
    report = imported(tmp_path, as_cuspy(loop())).gate()
    assert (report["verdict"], report["totals"]["syncs"]) == ("pass", 0)


def test_cuspy_does_not_give_autograd_the_calls_of_another_thread(tmp_path):
    def augment():
        own, profile.thread = profile.thread, 102
        profile.launch()
        profile.thread = own

    profile = Profile()
    for _ in profile.steps():
        augment()
        profile.forward()
        profile.backward(augment)
    report = imported(tmp_path, as_cuspy(profile.stop())).json()
    assert launches(report) == {"FORWARD": 2, "BACKWARD": 4, "UNKNOWN": 2 + 1}


def test_a_copy_with_no_direction_is_not_taken_for_one_on_the_device(tmp_path):
    profile = as_cuspy(loop(lambda profile: profile.copy("DtoD", 8)))
    for copy in of(profile, "gpu_memcpy"):
        copy["args"] |= {"copy kind": 0, "src kind": "unknown"}
    report = imported(tmp_path, profile).json()
    assert report["totals"]["d2d_copies"] == 0 and "unknown-copies" in notices(report)


def test_rocm_may_copy_with_a_kernel_or_with_no_record(tmp_path):
    def body(profile):
        profile.read()
        profile.to("HtoD", 16)

    profile = as_rocm(loop(body))
    without(profile, lambda event: "HtoD" in event["name"])
    for copy in of(profile, "gpu_memcpy"):
        copy |= {"cat": "kernel", "name": "__amd_rocclr_copyBuffer"}
    report = imported(tmp_path, profile).json()
    assert [report["per_step"][name] for name in COUNTS[:7]] == [2, 1, 16, 1, 4, 0, 8]


def with_call_stacks(python_events=False):
    library = "/env/lib/python3.7/site-packages/torch"
    forward = f"model.py(20): forward;{library}/nn/modules/module.py(1051): _call_impl;"
    profile = Profile()

    def at(stack, name):
        return profile.span("cpu_op", name, {"Call stack": stack + "train.py(50): <module>"})

    def read(stack, name="aten::item"):
        with at(stack, name), at(stack, "aten::_local_scalar_dense"):
            profile.copy("DtoH", 4)
            profile.call("cudaStreamSynchronize")

    profile.call("cudaEventQuery")
    with profile.operators("aten::zeros", "aten::zero_"):  # the first mark's own
        pass
    for _ in profile.steps():
        with at(f"{library}/autograd/profiler.py(614): __enter__;train.py(8): step;", "my step"):
            read("train.py(9): step;", "aten::is_nonzero")
            with at(forward, "MyFunction"):
                read("function.py(3): scale;" + forward)
        if python_events:
            with profile.python("train.py(30): log"):
                profile.read()
        profile.train()
    return profile.stop().as_old_release()


def test_call_stacks_of_2021_give_exact_lines(tmp_path):
    report = imported(tmp_path, with_call_stacks()).json()
    assert (report["steps"], report["warmup_steps"]) == (3, 0)
    assert sites(report, "category", "file", "line", "operation") == {
        ("sync-d2h-copy", "UNKNOWN", "train.py", 9, "__bool__"),
        ("sync-d2h-copy", "FORWARD", "function.py", 3, "item"),
    }
    stacks = [[f["line"] for f in each["stack"] if f["line"]] for each in report["findings"]]
    assert sorted(stacks) == [[3, 20, 1051, 50], [9, 50]]
    assert not {"first-lines", "no-python-lines"} & notices(report).keys()


def test_call_stacks_give_way_to_python_events(tmp_path):
    report = imported(tmp_path, with_call_stacks(python_events=True)).json()
    assert {f["line"] for each in report["findings"] for f in each["stack"] if f["line"]} == {30}


def test_memory_events_of_2021_give_sizes_and_no_levels(tmp_path):
    profile = loop(lambda profile: profile.allocate(512, 1 << 20), steps=8)
    for event in of(profile, "cpu_instant_event"):
        event["args"] = {key: event["args"][key] for key in ("Device Type", "Device Id", "Bytes")}
    report = imported(tmp_path, as_2021(profile)).json()
    assert report["per_step"]["tensor_bytes"] == 1 << 20
    assert "memory-growth" in report["rules_not_run"] and "peak" in notices(report)["not-counted"]


@pytest.mark.parametrize(("mark", "forward"), [("model", 3), ("## Forward ##", 1)])
def test_an_unmarked_forward_pass_is_found_by_sequence_numbers(mark, forward, tmp_path):
    def run(name, number, thread=0):
        arguments = {"Sequence number": number, "Fwd thread id": thread}
        with profile.operators(name, args=arguments):
            profile.launch()

    def differentiate(step):
        run("SumBackward0", 2 * step + 1, thread=1)
        run("CompiledFunctionBackward", 2 * step, thread=1)

    profile = Profile()
    for step in profile.steps():
        run("aten::normal_", 2 * step)
        with profile.range(mark):
            run("CompiledFunction", 2 * step)
        run("aten::cumsum", 2 * step + 1)
        run("aten::sum", 2 * step + 1)
        run("aten::argmax", 2 * step + 2)
        profile.backward(partial(differentiate, step))
    report = imported(tmp_path, profile.stop()).json()
    assert launches(report) == {"FORWARD": forward, "BACKWARD": 6, "UNKNOWN": 6 - forward}


def test_digits_within_a_word_are_not_a_steps_number(tmp_path):
    def body(profile):
        with profile.range(f"all2all of batch{profile.correlation}"):
            profile.read()

    report = imported(tmp_path, loop(body)).json()
    assert sites(report, "function") == {("sync-d2h-copy", "all2all of batchN")}


def reads_and_copies(profile):
    with profile.range("item"):
        profile.read()
    with profile.range("cpu"):
        profile.to("DtoH", 1 << 20)
    with profile.range("may not block"):
        profile.to("DtoH", 1 << 20, host="Pinned")
        profile.to("HtoD", 1 << 20)


@pytest.mark.parametrize("left_out", ["Synchronize", "StreamSynchronize"])
def test_without_sync_calls_only_what_must_block_is_reported(left_out, tmp_path):
    report = imported(tmp_path, without_syncs(loop(reads_and_copies), left_out)).gate()
    assert report["verdict"] == "inconclusive" and "no-sync-calls" in notices(report)
    assert sites(report, "function") == {("sync-d2h-copy", "item"), ("sync-d2h-copy", "cpu")}
    assert (report["per_step"]["syncs"], report["per_step"]["d2h_copies"]) == (None, 3)
    assert {"sync-h2d-copy", "explicit-sync", "pageable-async-copy"} < set(report["rules_not_run"])


def test_the_waits_that_a_filtered_profile_still_has_are_reported(tmp_path):
    def body(profile):
        profile.read()
        profile.call("cudaDeviceSynchronize")

    report = imported(tmp_path, without_syncs(loop(body), "StreamSynchronize")).json()
    assert "no-sync-calls" in notices(report)
    assert {finding["rule"] for finding in report["findings"]} == {"sync-d2h-copy", "explicit-sync"}


def test_a_loop_that_seems_clean_does_not_pass_without_sync_calls(tmp_path):
    def body(profile):
        with profile.operators("aten::item", "aten::_local_scalar_dense"):  # of a CPU tensor
            pass
        profile.to("DtoH", 4, blocking=False, host="Pinned")

    assert imported(tmp_path / "whole", loop(body)).gate()["verdict"] == "pass"
    report = imported(tmp_path / "filtered", without_syncs(loop(body))).gate()
    assert report["verdict"] == "inconclusive" and "no-sync-calls" in notices(report)


def test_the_separate_count_notices_a_wrong_import(tmp_path):
    (tmp_path / "job.json").write_text(job().text())
    wrong = tmp_path / "stalltrace"
    wrong.write_text(f"""#!/bin/sh\n"{STALLTRACE}" "$@" | sed -E 's/("launches": *)27/\\126/'\n""")
    wrong.chmod(0o755)
    assert "launches is 26" in check_import(tmp_path / "job.json", status=1, program=wrong)
