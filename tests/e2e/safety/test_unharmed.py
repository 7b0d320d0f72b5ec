"""Real jobs give the same results, and make the same CUDA calls, with the recorder and without."""

import json
import os
import subprocess
import sys

import pytest

from harness import (
    CPU_TORCH,
    PACKAGES,
    PROGRAMS,
    RECORDER,
    Recording,
    compile_c,
    environment,
    execute,
    linked_to,
    null_device_alone,
    record,
)
from mock_runtime import mock_runtime, prototypes
from mock_torch import mock_torch

JOB = PROGRAMS / "safety/unharmed.py"
EVERYTHING = {
    "STALLTRACE_DETAIL": "all",
    "STALLTRACE_STEP_AT": "train_step",
    "STALLTRACE_COUNT": "halve,penalty",
}
PRODUCTS = ["cublasLtMatmul", "cublasGemmEx", "cublasGemmStridedBatchedEx", "cublasSgemm_v2"]
PRODUCTS += ["cublasSgemmEx", "cublasSgemmStridedBatched", "cublasSgemv_v2"]
LOGGER = """#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Addresses differ from run to run. Structs of more than 12 bytes may have padding. */
#define SHOW(a) show(&(a), __builtin_classify_type(a) == 5 ? 0 : sizeof(a))
static FILE *file;
static void show(const void *value, size_t size)
{
    if (!size)
        fputs(*(void **)value ? " pointer" : " null", file);
    for (size_t i = 0; i < size && size <= 12; i++)
        fprintf(file, "%s%02x", i ? "" : " ", ((const unsigned char *)value)[i]);
}
static void *begin(const char *name, const char *version)
{
    if (!file)
        setlinebuf(file = fopen(getenv("CALL_LOG"), "ae"));
    fputs(name, file);
    return dlvsym(RTLD_NEXT, name, version);
}
"""


def build_logger(folder, cuda):
    """Logs each call of the runtime's header, not only those that the recorder wraps."""
    source = LOGGER
    calls = prototypes(folder, cuda)
    calls["__cudaLaunchKernel"] = calls["cudaLaunchKernel"]  # declared only for nvcc
    for name, types in calls.items():
        if name.endswith(("_ptds", "_ptsz")):
            continue
        names = [f"a{i}" for i in range(len(types))]
        parameters = ", ".join(f"__typeof__({t}) {a}" for t, a in zip(types, names, strict=True))
        source += f"cudaError_t {name}({parameters or 'void'}) {{\n"
        source += f'__typeof__({name}) *real = begin("{name}", VERSION);\n'
        source += "".join(f"SHOW({argument}); " for argument in names)
        source += f'fputs("\\n", file); return real({", ".join(names)}); }}\n'
    words = ", ".join(f"a{i}" for i in range(23))  # as many as any of these has
    for name in PRODUCTS:
        library = "libcublasLt" if "Lt" in name else "libcublas"
        source += f"int {name}({words.replace('a', 'long a')}) {{\n"
        source += f'__typeof__({name}) *real = begin("{name}", "{library}.so.{cuda}");\n'
        source += f'fputs("\\n", file); return real({words}); }}\n'
    (folder / "logger.c").write_text(source)
    flags = ["-shared", "-fPIC", "-O0", f'-DVERSION="libcudart.so.{cuda}"', "-ldl"]
    return compile_c(folder / "logger.so", folder / "logger.c", *flags, cuda=cuda)


def cuda_of(python):
    """The CUDA release of that PyTorch, found without importing it."""
    script = (
        "import importlib.util, runpy; path = importlib.util.find_spec('torch').origin\n"
        "print(runpy.run_path(path.replace('__init__', 'version'))['cuda'].split('.')[0])"
    )
    return int(execute(python, "-c", script).stdout)


def logged(folder, command, preload, env=None):
    """The job's output, and the calls that reached its runtime."""
    log = folder / "calls.txt"
    own = {"LD_PRELOAD": preload, "CALL_LOG": log, "STALLTRACE_OUT": folder / "traces"}
    result = execute(*command, env=own | {"CUDA_VISIBLE_DEVICES": "0"} | (env or {}))
    return Recording(folder / "traces", result), log.read_text().splitlines()


def assert_recorded_whole(recording):
    report = recording.json()
    assert (report["steps"], len(list(recording.directory.glob("*.trace")))) == (12, 1)
    assert {hook["function"]: hook["per_backward"] for hook in report["hooks"]}["halve"] == 4
    return report


def test_a_runtime_gets_the_same_calls(tmp_path_factory):
    plain = tmp_path_factory.mktemp("plain")
    runtime, logger = mock_runtime(plain, 13), build_logger(plain, 13)
    command = [compile_c(plain / "copies", PROGRAMS / "recorder/copies.c", *linked_to(runtime))]
    _, expected = logged(plain, command, logger)
    for detail in "default", "all":
        folder, env = tmp_path_factory.mktemp(detail), {"STALLTRACE_DETAIL": detail}
        recording, calls = logged(folder, command, f"{RECORDER}:{logger}", env)
        assert calls == expected and len(calls) > 30 and recording.json()["findings"]


@pytest.fixture(scope="module")
def on_null_device(torch, tmp_path_factory):
    logger = build_logger(tmp_path_factory.mktemp("logger"), cuda_of(torch))

    def run(recorder, env=None):
        command = [torch, JOB, "fork"]
        preload = f"{recorder}:{logger}:{null_device_alone()}"
        return logged(tmp_path_factory.mktemp("null"), command, preload, env)

    return run, *run("")


@pytest.mark.parametrize(
    "env", [pytest.param({}, marks=pytest.mark.long), EVERYTHING], ids=["default", "everything"]
)
def test_on_the_null_device_results_and_calls_are_the_same(on_null_device, env):
    run, plain, expected = on_null_device
    recording, calls = run(RECORDER, env)
    assert recording.result.stdout == plain.result.stdout
    assert calls == expected
    totals = assert_recorded_whole(recording)["totals"]
    names = [call.split()[0] for call in calls]
    assert totals["syncs"] == sum(name.endswith("Synchronize") for name in names) > 12
    launches = [name for name in names if "cudaLaunchKernel" in name or name in PRODUCTS]
    assert totals["launches"] == len(launches) > 200


@pytest.fixture(scope="module")
def on_cpu():
    output = execute(CPU_TORCH, JOB, "fork", env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    result = json.loads(output.removeprefix("result "))
    assert len(set(result["losses"])) == 12 and result["compiled"][0] == 1
    assert result["profiled"]["aten::addmm"] == 2 and len(result["errors"]) == 3
    return output


@pytest.mark.long
@pytest.mark.parametrize(
    ("workers", "env"), [("spawn", {}), ("fork", EVERYTHING)], ids=["default", "everything"]
)
def test_on_the_cpu_results_are_the_same(on_cpu, tmp_path, workers, env):
    env = env | {"CUDA_VISIBLE_DEVICES": ""}
    recording = record(tmp_path, CPU_TORCH, JOB, workers, null_device=False, env=env, warm=False)
    assert recording.result.stdout == on_cpu
    assert_recorded_whole(recording)


def test_py_spy_sees_the_same_stack_and_the_job_goes_on(tmp_path):
    """The job waits for its input in a traced hook."""
    command = [sys.executable, PROGRAMS / "safety/stress.py", "waits", mock_torch(tmp_path)]
    runtime = mock_runtime(tmp_path, 13)
    spy = PACKAGES / "neighbours" / "site-packages" / "bin" / "py-spy"

    def spied_on(preload):
        env = environment({"LD_PRELOAD": preload, "STALLTRACE_OUT": tmp_path / "traces"})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=env, **pipes) as job:
            assert job.stdout.readline() == "waiting\n"
            dump = execute(spy, "dump", "--json", "--pid", job.pid, status=None)
            job.communicate("\n")
        if os.geteuid() != 0 and "Permission" in dump.stderr:
            pytest.skip("this system lets only root attach to a process")
        assert (dump.returncode, job.returncode) == (0, 0), dump.stderr
        return [frame["name"].split(".")[-1] for frame in json.loads(dump.stdout)[0]["frames"]]

    expected = ["hook", "busy_pass", "waits", "<module>"]
    assert spied_on(f"{RECORDER}:{runtime}") == spied_on(runtime) == expected
    report = Recording(tmp_path / "traces", None).json()
    assert (report["steps"], report["totals"]["syncs"]) == (12, 12)
