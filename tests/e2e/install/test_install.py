"""One wheel, installed outside the checkout and then moved. scripts/checks/try-installs has the
other routes, and builds from nothing."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from harness import BUILD, EXAMPLES, PACKAGES, PROGRAMS, RECORDER, ROOT, STALLTRACE, execute

TOOLS = PACKAGES / "wheel-tools" / "bin"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so|ld-linux|linux-vdso")


def needed(binary):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", execute("readelf", "-d", binary).stdout)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Its build starts from a copy of the tests' own objects, which saves a minute. For ninja to
    accept them, the folder is beside that one, with the same meson, flags and headers."""
    folder = tmp_path_factory.mktemp("wheel")
    settings = ["-Csetup-args=-Dwerror=true"]
    for major in 12, 13:
        headers = execute("scripts/package/cuda-headers", major, env={"STALLTRACE_CACHE": PACKAGES})
        settings.append(f"-Csetup-args=-Dcuda{major}_include={headers.stdout.strip()}")
    env = {"PATH": f"{os.environ['PATH']}:{TOOLS}"}
    with tempfile.TemporaryDirectory(prefix="build-wheel-", dir=ROOT) as build:
        unwanted = shutil.ignore_patterns("meson-private", "demo", "tests", "test-results", "lib")
        shutil.copytree(BUILD, build, ignore=unwanted, dirs_exist_ok=True)
        settings += [f"-Cbuild-dir={build}", "--no-build-isolation", "--no-index"]
        execute(TOOLS / "pip", "wheel", *settings, "-w", folder, ".", env=env)
    (wheel,) = folder.iterdir()
    return wheel


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    first = tmp_path_factory.mktemp("environment") / "first"
    execute(sys.executable, "-m", "venv", "--without-pip", first)
    execute(TOOLS / "pip", "--python", first / "bin" / "python", "install", "--no-index", wheel)
    return first.rename(first.with_name("moved"))


@pytest.fixture
def installed(prefix, tmp_path):
    def run(*arguments, env=None, **options):
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"} | (env or {})
        return execute("stalltrace", *arguments, env=env, cwd=tmp_path, **options)

    return run


def test_the_wheel_runs_the_demo_with_true_values(installed, torch, tmp_path):
    for name in "clipping_bug.py", "workloads.py":
        shutil.copy(EXAMPLES / name, tmp_path)
    installed("run", "--null-device", "--", torch, "clipping_bug.py")
    report = installed("check", "--stacks", status=1).stdout
    assert "values come from the CPU" in report and "clipping_bug.py:13 in total_norm" in report
    assert "at::native::" in report  # so libunwind and libbfd both work
    installed("baseline")
    installed("check")


def test_the_wheel_gates_a_change(installed):
    job = ["run", "--overwrite", "--null-device", "--", sys.executable, PROGRAMS / "gate/gated.py"]
    installed(*job)
    installed("baseline")
    installed(*job, "uploads=1")
    verdict = installed("check", status=1).stdout
    assert "sync-h2d-copy" in verdict and "in clip" in verdict


def test_statuses_and_signals_pass_through(installed):
    installed("run", "sh", "-c", "exit 42", status=42)
    installed("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


def test_the_tag_names_the_glibc_that_is_needed(wheel, prefix):
    binaries = [prefix / "bin" / "stalltrace", *prefix.glob("libexec/**/*.so*")]
    symbols = execute("objdump", "-p", *binaries).stdout.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36")
    minor = max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    version = execute(STALLTRACE, "--version").stdout.split()[1]
    assert wheel.name == f"stalltrace-{version}-py3-none-manylinux_2_{minor}_x86_64.whl"
    assert all(name.startswith("stalltrace-") for name in zipfile.ZipFile(wheel).namelist())


def test_the_analyzer_loads_only_glibc_and_its_own_libraries(prefix, installed, tmp_path):
    rows = execute("ldd", prefix / "bin" / "stalltrace").stdout.splitlines()
    bundled = [row.split() for row in rows if not GLIBC.search(row)]
    assert len(bundled) >= 3 and all(row[2].startswith(str(prefix)) for row in bundled)
    for name, *_ in bundled:
        (tmp_path / name).write_text("a job's own library, of no use to the analyzer")
    installed("--version", env={"LD_LIBRARY_PATH": tmp_path})


def test_the_job_is_never_handed_a_bundled_library(prefix, installed):
    script = f"""
import ctypes, json, os, runpy
try:
    runpy.run_path({str(PROGRAMS / "gate/gated.py")!r})
finally:
    mapped = lambda: {{line.split()[-1] for line in open("/proc/self/maps")}}
    before = mapped()
    ctypes.CDLL("libunwind.so.8")
    is_visible = hasattr(ctypes.CDLL(None), "unw_backtrace")
    print(json.dumps([list(mapped()), list(before), is_visible, os.getenv("LD_LIBRARY_PATH")]))
"""
    job = [sys.executable, "-I", "-S", "-c", script, "uploads=1"]
    after, before, is_visible, path = json.loads(installed("run", "--null-device", *job).stdout)
    folder = prefix / "libexec" / "stalltrace" / "lib"
    ours = [Path(name) for name in after if Path(name).parent == folder]
    assert any(library.name.startswith("libunwind") for library in ours)
    for library in ours:
        assert re.search(r"SONAME +\w+-stalltrace\.so", execute("objdump", "-p", library).stdout)
    assert any("libunwind.so" in name for name in set(after) - set(before))
    assert not is_visible and path == os.environ.get("LD_LIBRARY_PATH")


def test_nothing_that_is_preloaded_links_libbfd(prefix):
    folder = prefix / "libexec" / "stalltrace"
    for library in RECORDER, *folder.glob("*.so"), *folder.glob("nulldev/*.so*"):
        others = {name for name in needed(library) if not GLIBC.match(name)}
        assert others <= {"libstalltrace-null.so", "libgcc_s.so.1"}
        assert not re.search(r" _?bfd_|cplus_demangle", execute("nm", library).stdout)
    assert any("libbfd" in name for name in needed(prefix / "bin" / "stalltrace"))


def test_each_bundled_library_has_its_licence(prefix):
    folder = prefix / "share" / "doc" / "stalltrace" / "licenses"
    packages = dict(
        re.findall(r"^(lib\S+).*: package (\S+),", (folder / "README").read_text(), re.M)
    )
    libraries = os.listdir(prefix / "libexec" / "stalltrace" / "lib")
    assert set(packages) == {*libraries, "libiberty"}
    assert all(any((folder / package).iterdir()) for package in packages.values())
    (bfd,) = (package for name, package in packages.items() if name.startswith("libbfd"))
    assert any("Version 3, 29 June 2007" in path.read_text() for path in (folder / bfd).iterdir())


def assert_is_complete(prefix):
    """The hook's sources are the key to its cache, so equal ones share it."""
    source = ROOT / "preload" / "nulldev"
    (copy,) = prefix.glob("**/stalltrace/nulldev")
    files = [path for path in source.glob("stalltrace_values/**/*") if path.suffix != ".build"]
    files = [path for path in files if path.is_file() and path.suffix != ".pyc"]
    texts = "".join(path.read_text() for path in files)
    headers = [source / name for name in re.findall(r'#include "nulldev/(core/.*)"', texts)]
    assert headers
    for path in files + headers:
        assert (copy / path.relative_to(source)).read_bytes() == path.read_bytes()
    assert (prefix / "include" / "stalltrace.h").is_file()
    assert ".TH STALLTRACE 1" in (prefix / "share/man/man1/stalltrace.1").read_text()
    assert "complete -F" in (prefix / "share/bash-completion/completions/stalltrace").read_text()


def test_the_wheel_is_complete(prefix):
    assert_is_complete(prefix)


def test_meson_install_is_complete(tmp_path):
    execute("meson", "install", "-C", BUILD, "--no-rebuild", env={"DESTDIR": tmp_path})
    assert_is_complete(tmp_path / "usr" / "local")


def test_a_path_with_a_space_is_refused_before_the_job_starts(prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "my tools", symlinks=True)
    refusal = execute(copy / "bin" / "stalltrace", "run", "touch", "ran", cwd=tmp_path, status=2)
    assert "space" in refusal.stderr and str(copy) in refusal.stderr
    assert os.listdir(tmp_path) == ["my tools"]


def test_an_editable_install_is_refused():
    command = [TOOLS / "pip", "install", "--dry-run", "--no-build-isolation", "--no-index", "-e."]
    assert "has no editable install" in execute(*command, status=1).stderr


def test_headers_come_from_the_builds_packages():
    def folders(major, path):
        command = [sys.executable, "-S", "scripts/package/headers.py", major]
        return execute(*command, env={"PYTHONPATH": path}).stdout.splitlines()

    pins = re.findall(r'"(nvidia-\S+)"', (ROOT / "pyproject.toml").read_text())
    assert pins and all(pin in (ROOT / "scripts/lib/common.sh").read_text() for pin in pins)
    twelve, thirteen = PACKAGES / "cuda-12", PACKAGES / "cuda-13"
    assert folders(12, twelve) == [f"{twelve}/nvidia/cuda_{x}/include" for x in ("runtime", "nvcc")]
    both = [thirteen, PACKAGES / "cupti-13"]
    assert folders(13, ":".join(map(str, both))) == [f"{x}/nvidia/cu13/include" for x in both]
    assert folders(12, thirteen) == folders(13, thirteen) == []


@pytest.mark.parametrize(
    ("env", "packages"),
    [
        (
            {"PKG_CONFIG_LIBDIR": os.devnull},
            "libglib2.0-dev libjansson-dev libunwind-dev libyajl-dev libzstd-dev\n",
        ),
        ({"CC": "no-such-compiler"}, "build-essential pkg-config binutils-dev"),
    ],
)
def test_a_build_names_the_packages_that_it_lacks(env, packages, tmp_path):
    env = env | {"CMAKE": "false", "PKG_CONFIG_PATH": ""}
    output = execute("meson", "setup", tmp_path, env=env, status=1).stdout
    assert f"apt-get install {packages}" in output
