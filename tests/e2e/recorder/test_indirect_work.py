"""Work that is no call of the runtime: the driver's launches, cuBLAS's and cuDNN's calls, and what
graphs replay. It is tested on mocks, since the null device is always in the global scope."""

import re

import pytest

from harness import (
    PROGRAMS,
    RECORDER,
    TORCH,
    compile_c,
    execute,
    exported,
    findings_of,
    linked_to,
    notices,
    record,
    site_packages,
    stalltrace,
)
from mock_runtime import link_library, mock_runtime

LAUNCHES = PROGRAMS / "recorder/driver_launches.c"
NVIDIA = site_packages(TORCH["newest"]) / "nvidia"
LIBRARIES = ["libcublas.so.12", "libcublas.so.13", "libcublasLt.so.12", "libcublasLt.so.13"]


def launcher(folder, scope="local", name="plugin.so", *flags):
    """A command that loads a plugin, which links to a mock driver and opens it too."""
    shared = ["-shared", "-fPIC"]
    source = PROGRAMS / "mocks/mock_libcuda.c"
    linking = "-Wl,-soname,libcuda.so.1,-Bsymbolic"
    driver = compile_c(folder / "libcuda.so.1", *shared, linking, source)
    libraries = [*linked_to(driver), *linked_to(mock_runtime(folder, 13))]
    plugin = compile_c(folder / name, *shared, *flags, LAUNCHES, *libraries)
    host = compile_c(folder / "load_plugins", PROGRAMS / "recorder/load_plugins.c", "-ldl")
    return [host, scope, plugin]


def record_unchanged(folder, command, **keywords):
    recording = record(folder, *command, null_device=False, **keywords)
    assert recording.result.stdout == execute(*command, **keywords).stdout
    return recording


@pytest.mark.parametrize("scope", ["local", "global"])
def test_every_way_to_the_driver_is_counted_with_its_kernels_name(tmp_path, scope):
    recording = record_unchanged(tmp_path, launcher(tmp_path, scope))
    output = recording.result.stdout
    assert "own scope: /" in output and "result 0, errno 18" in output and "refused: 1" in output
    report = recording.json()
    assert report["totals"]["launches"] == output.count(" on 0x80 with 0xa0") > 0
    named = {
        (name, number)
        for number, line in enumerate(LAUNCHES.read_text().splitlines(), 1)
        for name in re.findall(r"; +/\* (\S+) \*/", line)
    }
    assert {(kernel["name"], kernel["line"]) for kernel in report["kernels"]} == named
    assert report["per_step"]["launches"] == sum(k["per_step"] for k in report["kernels"]) == 5
    assert report["per_step"]["stalls"] == 1, "only those launches queue work before the sync"
    assert "cuLaunchKernelEx, with error 1" in notices(report)["failed-calls"]
    folded = stalltrace("export", recording.directory, "--format=folded", "--weight=launches")
    assert ";bump;cuLaunchKernelEx " in folded.stdout


def test_nvidias_own_libraries_get_the_driver_untouched(tmp_path):
    report = record_unchanged(tmp_path, launcher(tmp_path, "local", "libnccl.so.2")).json()
    assert [kernel["name"] for kernel in report["kernels"]] == ["linked"]


def test_launches_alone_do_not_hide_that_the_runtime_was_missed(tmp_path):
    command = launcher(tmp_path, "local", "plugin.so", "-DWITHOUT_RUNTIME")
    recording = record_unchanged(tmp_path, command)
    assert "no-cuda-calls" in notices(recording.json()) and recording.check() == 3


def test_another_interposer_of_dlsym_is_not_bypassed(tmp_path):
    source = tmp_path / "other.c"
    source.write_text(
        "#include <dlfcn.h>\n#include <stdio.h>\n#include <string.h>\n"
        "void *dlsym(void *library, const char *name) {\n"
        '    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");\n'
        '    if (!strcmp(name, "cuLaunchKernelEx") && library != RTLD_NEXT) puts("other");\n'
        "    return real(library, name);\n}"
    )
    other = compile_c(tmp_path / "other.so", "-shared", "-fPIC", "-O2", source)
    recording = record_unchanged(tmp_path, launcher(tmp_path), env={"LD_PRELOAD": other})
    assert "other\n" in recording.result.stdout
    assert recording.json()["per_step"]["launches"] == 5


def test_a_probe_finds_no_driver_or_library_in_the_recorder(tmp_path):
    script = "import ctypes, sys; print([hasattr(ctypes.CDLL(None), n) for n in sys.argv[1:]])"
    command = [TORCH["newest"], "-c", script, "cuLaunchKernel", "cublasGemmEx", "dlsym"]
    assert execute(*command, env={"LD_PRELOAD": RECORDER}).stdout == "[False, False, True]\n"


@pytest.fixture(scope="module")
def library_prototypes(tmp_path_factory):
    """Each call's parameters as `double` or `long`, from NVIDIA's headers."""
    folder = tmp_path_factory.mktemp("headers")
    source, listing = folder / "headers.c", folder / "prototypes.txt"
    source.write_text("#include <cublas_v2.h>\n#include <cublasLt.h>\n#include <cudnn.h>\n")
    includes = [f"-isystem{path}" for path in NVIDIA.glob("*/include")]
    compile_c(folder / "headers.o", "-c", source, *includes, "-aux-info", listing)
    found = re.findall(r"extern \w+ (\w+) \((.*)\);", listing.read_text())
    return {
        name: ["double" if kind in ("double", "float") else "long" for kind in kinds.split(", ")]
        for name, kinds in found
    }


@pytest.mark.parametrize("soname", [*LIBRARIES, "libcudnn.so.9"])
def test_every_library_call_gets_its_arguments_and_is_a_launch(
    tmp_path, library_prototypes, soname
):
    names = [name.partition("@")[0] for name in exported(RECORDER) if name.endswith(f"@{soname}")]
    names = [name for name in names if not re.search("Create|SetAttribute|SetMathMode", name)]
    # Only C++ sees the prototypes with halves, which are as those with floats.
    twins = {name: re.sub("Hgemm$", "Hgemm_v2", name).replace("sH", "sS") for name in names}
    kinds = {name: library_prototypes[twin] for name, twin in twins.items()}
    library, caller, calls = "", "#include <stdio.h>\n", ""
    for name, types in kinds.items():
        values = range(1, len(types) + 1)
        parameters = ", ".join(f"{kind} a{i}" for i, kind in enumerate(types, 1))
        signature = f"int {name}({parameters})"
        library += f"{signature} {{ return {' || '.join(f'a{i} != {i}' for i in values)}; }}\n"
        caller += f"{signature};\n"
        wrong = ", ".join("0" for _ in values)
        calls += f'if ({name}({", ".join(map(str, values))}) || !{name}({wrong})) puts("{name}");\n'
    (tmp_path / "library.c").write_text(library)
    (tmp_path / "caller.c").write_text(f"{caller}int main() {{\n{calls}}}")
    linking = linked_to(link_library(tmp_path / soname, 13, tmp_path / "library.c"))
    program = compile_c(tmp_path / "caller", tmp_path / "caller.c", *linking)
    recording = record(tmp_path, program, null_device=False)
    report = recording.json()
    assert recording.result.stdout == "" and "failed-calls" not in notices(report)
    assert report["totals"]["launches"] == sum("SetStream" not in name for name in names) > 1


def test_the_real_cublaslt_gets_the_descriptors_that_the_job_asks_for(tmp_path):
    library = next(NVIDIA.glob("*/lib/libcublasLt.so.*"))
    includes = [f"-isystem{path}" for path in NVIDIA.glob("*/include")]
    source = PROGRAMS / "recorder/descriptors.c"
    program = compile_c(tmp_path / "descriptors", source, *includes, *linked_to(library))
    recorded = execute(program, env={"LD_PRELOAD": RECORDER, "STALLTRACE_OUT": tmp_path / "out"})
    assert recorded.stdout == execute(program).stdout == "5000000000 7 77 refused\n"


def test_all_work_that_pytorch_asks_of_the_libraries_is_intercepted(any_torch):
    library = site_packages(any_torch) / "torch/lib/libtorch_cuda.so"
    imports = re.findall(r"U (cu(?:blas|dnn)\w+@\S+)", execute("nm", "-Du", library).stdout)
    no_work = re.compile(r"Create|Destroy|Get|Set(?!Stream)|Find|Algo|Finalize|Restore")
    work = {name for name in imports if not no_work.search(name)}
    assert len(work) > 50 and work - set(exported(RECORDER)) == set()


def test_a_replay_counts_as_what_was_captured(tmp_path):
    source = tmp_path / "cublas.c"
    source.write_text("int cublasSetStream_v2() { return 0; }\nint cublasSscal_v2() { return 0; }")
    cublas = link_library(tmp_path / "blas/libcublas.so.13", 13, source)
    libraries = [*linked_to(mock_runtime(tmp_path, 13)), *linked_to(cublas)]
    program = compile_c(tmp_path / "graphs", PROGRAMS / "recorder/graphs.c", *libraries)
    report = record(tmp_path, program, null_device=False).json()
    expected = {"launches": 121 + 3 + 1, "memsets": 1, "d2d_copies": 1, "syncs": 1}
    expected |= {"h2d_bytes": 1000, "d2h_bytes": 30}
    assert {name: report["per_step"][name] for name in expected} == expected
    assert report["totals"]["launches"] == 14 * expected["launches"] + 1
    assert len(report["findings"]) == len(findings_of(report, "explicit-sync")) == 1
    assert "captured-calls" not in notices(report)
