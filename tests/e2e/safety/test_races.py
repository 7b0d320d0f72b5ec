"""The recorder, built with ThreadSanitizer, under the stress tests that have threads."""

import sys

import pytest

from harness import PROGRAMS, ROOT, compile_c, execute, linked_to
from mock_runtime import mock_runtime
from mock_torch import mock_torch
from test_stress import SOURCES, syncs_printed, syncs_recorded

pytestmark = pytest.mark.long

# The sanitizer allocates before instrumented code can run, so our wrappers go by other names.
RENAMED = [
    f"-D{name}=counted_{name}"
    for name in [
        "malloc",
        "calloc",
        "realloc",
        "aligned_alloc",
        "memalign",
        "posix_memalign",
        "valloc",
        "pvalloc",
    ]
]


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tsan")
    options = ["-Db_sanitize=thread", "-Doptimization=1", f"-Dc_args={' '.join(RENAMED)}"]
    execute("meson", "setup", folder, ROOT, "-Dtests=disabled", *options)
    execute("ninja", "-C", folder, "preload/libstalltrace.so")
    library = folder / "preload" / "libstalltrace.so"
    assert "__tsan_write8" in execute("nm", "-D", library).stdout
    return library


@pytest.fixture(scope="module")
def runtime(recorder):
    return mock_runtime(recorder.parent / "mock", 13)


@pytest.fixture(scope="module")
def program(recorder, runtime):
    libraries = [*linked_to(recorder), *linked_to(runtime), "-pthread", "-ldl"]
    arguments = ["-fsanitize=thread", "-Dmalloc=counted_malloc", *SOURCES]
    return compile_c(runtime.with_name("stress"), *arguments, *libraries)


def assert_no_race(directory, preload, *command):
    env = {"TSAN_OPTIONS": "die_after_fork=0", "STALLTRACE_OUT": directory}
    # Older sanitizers cannot cope with where newer kernels put libraries.
    launcher = ["setarch", "-R", "env", f"LD_PRELOAD={preload}"]
    result = execute(*launcher, *command, env=env | {"STALLTRACE_DETAIL": "all"})
    assert "ThreadSanitizer" not in result.stderr, result.stderr
    assert syncs_recorded(directory) == syncs_printed(result) != {}


@pytest.mark.parametrize(
    "name",
    ["many_threads", "collectives", "forks", "unloads", "signals", "descriptors", "execs"],
)
def test_threads_of_c(recorder, runtime, program, tmp_path, name):
    arguments = ["-shared", "-fPIC", PROGRAMS / "recorder/callback.c", *linked_to(runtime)]
    plugin = compile_c(tmp_path / "callback.so", *arguments)
    assert_no_race(tmp_path, recorder, program, name, plugin)


def test_threads_of_python_in_traced_hooks(recorder, runtime, tmp_path):
    sanitizer = execute("cc", "-print-file-name=libtsan.so").stdout.strip()
    command = [sys.executable, PROGRAMS / "safety/stress.py", "threads", mock_torch(tmp_path)]
    assert_no_race(tmp_path, f"{recorder}:{sanitizer}:{runtime}", *command)
