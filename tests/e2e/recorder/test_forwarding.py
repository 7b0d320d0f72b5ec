"""Forwarding with no null device, which would hide these faults by always being in scope."""

import re
from pathlib import Path

import pytest

from harness import (
    CUDA,
    PROGRAMS,
    RECORDER,
    ROOT,
    compile_c,
    execute,
    exported,
    linked_to,
    notices,
    real_cudart,
    record,
)
from mock_runtime import link_runtime, mock_runtime, names_in, plugin_host, prototypes

COPIES = PROGRAMS / "recorder/copies.c"


def intercepted(cuda):
    suffix = f"@libcudart.so.{cuda}"
    return {name.removesuffix(suffix) for name in exported(RECORDER) if name.endswith(suffix)}


@pytest.mark.parametrize("scope", ["local", "global"])
@pytest.mark.parametrize("versions", [[12], [13], [12, 13], [13, 12]], ids=str)
def test_the_real_runtimes_answers_come_through_unchanged(tmp_path, scope, versions):
    command, plain = plugin_host(tmp_path, scope, *[(v, real_cudart(v)) for v in versions])
    recording = record(tmp_path, *command, null_device=False)
    without_errno = re.compile(r"errno \d+")  # the runtime's own varies from run to run
    assert without_errno.sub("", recording.result.stdout) == without_errno.sub("", plain)
    if not Path("/dev/nvidiactl").exists():
        assert plain.count("results 35 35 35 last 35") == 2 * len(versions)
        assert "cudaMalloc, with error 35" in notices(recording.json())["failed-calls"]
        assert recording.check() == 3


@pytest.mark.parametrize("scope", ["local", "global"])
def test_each_caller_reaches_its_own_version(tmp_path, scope):
    runtimes = [(cuda, mock_runtime(tmp_path / str(cuda), cuda, cuda)) for cuda in (12, 13)]
    command, plain = plugin_host(tmp_path, scope, *runtimes)
    recording = record(tmp_path, *command, null_device=False)
    assert "built 12 count 12 errno 18" in plain and "built 13 count 13 errno 18" in plain
    assert recording.result.stdout == plain
    assert recording.json()["totals"]["syncs"] == 4


def test_a_runtime_renamed_inside_a_wheel_keeps_its_callers(tmp_path):
    bundled = mock_runtime(tmp_path / "a", 12, 2, "libcudart-1a2b3c.so.12")
    shared = mock_runtime(tmp_path / "b", 12, 1)
    command, plain = plugin_host(tmp_path, "local", (12, shared), (12, bundled))
    assert re.findall(r"count (\d)", plain) == ["1", "2", "1", "2"]
    assert record(tmp_path, *command, null_device=False).result.stdout == plain


def test_a_runtime_may_be_unloaded_and_replaced(tmp_path):
    runtimes = [
        (13, mock_runtime(tmp_path / str(identity), 13, identity)) for identity in (1, 2, 3)
    ]
    command, plain = plugin_host(tmp_path, "unload", *runtimes)
    recording = record(tmp_path, *command, null_device=False)
    assert re.findall(r"count (\d)", plain) == ["1", "2", "3"]
    assert recording.result.stdout == plain
    assert sorted(finding["library"] for finding in recording.json()["findings"]) == [
        f"plugin{index}.so" for index in range(3)
    ]


def test_a_call_during_exit_runs_no_constructor_again(tmp_path):
    (_, _, plugin), _ = plugin_host(tmp_path, "local", (13, mock_runtime(tmp_path, 13)))
    arguments = ["-shared", "-Wl,--no-as-needed", *linked_to(plugin), "-xc", "/dev/null"]
    command = [tmp_path / "load_plugins", "local", compile_c(tmp_path / "outer.so", *arguments)]
    output = record(tmp_path, *command, null_device=False).result.stdout
    assert output == execute(*command).stdout and output.split().count("loaded") == 1


def test_another_interposer_is_not_bypassed(tmp_path):
    source = tmp_path / "other.c"
    source.write_text('#include <stdio.h>\nint cudaDeviceSynchronize() { return !puts("other"); }')
    other = compile_c(tmp_path / "other.so", "-shared", "-fPIC", source)
    command, _ = plugin_host(tmp_path, "local", (13, mock_runtime(tmp_path, 13)))
    recording = record(tmp_path, *command, null_device=False, env={"LD_PRELOAD": other})
    assert recording.result.stdout.count("other") == recording.json()["totals"]["syncs"] == 2


@pytest.mark.parametrize("cuda", CUDA)
def test_every_copy_sync_launch_and_allocation_is_intercepted(cuda):
    kinds = re.compile(
        r"(__)?cuda(Memcpy|Memset|Malloc|Free|HostAlloc|Host(Unr|R)egister|Launch(?!HostFunc)"
        r"|GraphLaunch|Stream(Begin|End)Capture|\w+Synchronize)"
    )
    wanted = {name for name in names_in(real_cudart(cuda)) if kinds.match(name)}
    assert len(wanted) > 90 and wanted <= intercepted(cuda)


@pytest.mark.parametrize("cuda", CUDA)
def test_every_wrapper_passes_its_arguments_and_result_on(tmp_path, cuda):
    """A caller and a runtime are generated from NVIDIA's prototypes, not from our table."""
    types = prototypes(tmp_path, cuda)
    for name in "__cudaLaunchKernel", "__cudaLaunchKernel_ptsz":  # declared only for nvcc
        types[name] = types["cudaLaunchKernel"]
    names = sorted(intercepted(cuda) & set(names_in(real_cudart(cuda))))
    prelude = "#include <driver_types.h>\n#include <vector_types.h>\n#include <string.h>\n"
    prelude += "#include <stdio.h>\nstatic char b[64];\n"
    runtime, declarations, calls = prelude, prelude, ""
    for name in names:
        variables = [f"{kind} a{i}" for i, kind in enumerate(types[name])]
        each = range(len(variables))
        signature = f"int {name}({', '.join(variables) or 'void'})"
        checks = "".join(f" && !memcmp(&a{i}, memset(b, {i + 1}, 64), sizeof a{i})" for i in each)
        fills = "".join(f"{variables[i]}; memset(&a{i}, {i + 1}, sizeof a{i}); " for i in each)
        runtime += f"{signature} {{ return 1{checks} ? 777 : 1; }}\n"
        declarations += f"{signature};\n"
        call = f"{name}({', '.join(f'a{i}' for i in each)})"
        calls += f'{{ {fills} if ({call} != 777) puts("{name}"); }}\n'
    (tmp_path / "runtime.c").write_text(runtime)
    (tmp_path / "caller.c").write_text(f"{declarations}int main() {{\n{calls}return *b; }}")
    library = link_runtime(tmp_path / f"libcudart.so.{cuda}", cuda, tmp_path / "runtime.c")
    caller = compile_c(tmp_path / "caller", tmp_path / "caller.c", *linked_to(library), cuda=cuda)
    recording = record(tmp_path, caller, null_device=False)
    assert recording.result.stdout == ""
    may_fail = re.compile(r"cudaGet(Device|DriverEntryPoint)|cudaGraph\w*(Destroy|Update)")
    answers = list(filter(may_fail.match, names))
    assert f"{len(names) - len(answers)} CUDA calls" in notices(recording.json())["failed-calls"]


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]], ids=["", "ptds"])
@pytest.mark.parametrize("cuda", CUDA)
def test_copies_are_understood_without_reading_device_memory(tmp_path, cuda, flags):
    library = mock_runtime(tmp_path, cuda)
    program = compile_c(tmp_path / "copies", COPIES, *flags, *linked_to(library), cuda=cuda)
    report = record(tmp_path, program, null_device=False).json()
    rules = {"h2d": "sync-h2d-copy", "d2h": "sync-d2h-copy", "pageable": "pageable-async-copy"}
    expected = [
        (number, rules[kind], int(size))
        for number, line in enumerate(COPIES.read_text().splitlines(), 1)
        for kind, size in re.findall(r"/\* (h2d|d2h|pageable) (\d+) \*/", line)
    ]
    assert sorted((f["line"], f["rule"], f["max_bytes"]) for f in report["findings"]) == expected
    assert report["totals"]["d2d_copies"] == COPIES.read_text().count("/* device */")
    assert all(
        f["cuda_call"].endswith(("_ptds", "_ptsz")) == bool(flags) for f in report["findings"]
    )
    assert (report["device"], report["complete"]) == ("gpu", True)
    assert report["totals"]["blocked_ms"] > 0


def test_the_recorder_needs_only_libc():
    needed = re.findall(r"NEEDED.*\[(.*)\]", execute("readelf", "-d", RECORDER).stdout)
    assert set(needed) <= {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}


def test_the_recorder_exports_nothing_else():
    others = {name.partition("@")[0] for name in exported(RECORDER) if "@libcu" not in name}
    own = {name for name in others if not name.startswith(("_ZN", "_Z24THPUtils", "nccl", "cu"))}
    allocators = "malloc calloc realloc aligned_alloc memalign posix_memalign valloc pvalloc"
    process = {"stalltrace_step", "InitializeInjectionNvtx2", "dlclose", "_exit", "_Exit"}
    process |= {"unshare", "setns", "dlsym", "setenv", "unsetenv", "putenv", "sem_open"}
    execs = "execl execle execlp execv execve execveat execvp execvpe fexecve"
    blocking = re.findall(r"CALL\((\w+),", (ROOT / "preload/api/blocking_calls.h").read_text())
    assert own == process | set(allocators.split()) | set(execs.split()) | set(blocking)


def test_libunwind_does_not_take_over_exceptions(tmp_path):
    arguments = [
        PROGRAMS / "recorder/exceptions.cpp",
        *linked_to(mock_runtime(tmp_path, 13)),
        "-ldl",
    ]
    program = compile_c(tmp_path / "exceptions", *arguments, compiler="c++")
    recording = record(tmp_path, program, null_device=False)
    assert re.fullmatch(r"caught /\S+/libgcc_s.so.1\n", recording.result.stdout)
    assert recording.json()["findings"][0]["function"] == "main"


def test_pytorch_on_the_cpu_trains_to_the_same_bits(any_torch, tmp_path):
    script = (
        "import torch; torch.manual_seed(0); model = torch.nn.Linear(8, 8)\n"
        "optimizer = torch.optim.Adam(model.parameters())\n"
        "for _ in range(12):\n"
        "    loss = model(torch.randn(4, 8)).square().sum(); loss.backward(); optimizer.step()\n"
        "print(loss.item().hex())"
    )
    recording = record(tmp_path, any_torch, "-c", script, null_device=False)
    report = recording.json()
    assert recording.result.stdout == execute(any_torch, "-c", script).stdout
    assert (report["device"], report["steps"], report["complete"]) == ("none", 12, True)
    assert "--null-device" in notices(report)["no-gpu-work"]
