"""Compiles the dispatcher hook against the running PyTorch, once for each build of it."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

HERE = Path(__file__).parent
SOURCES = [
    HERE / "hook.cpp",
    *sorted(HERE.glob("*.h")),
    *(HERE.parent / "core" / name for name in ("marks.h", "operations.h")),
]
TORCH = Path(torch.__file__).parent


class CompilerError(Exception):
    """Its text says what the user can do."""


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = Path(os.environ.get("STALLTRACE_CACHE") or os.path.join(home, "stalltrace"), "hooks")
    spare = Path(tempfile.gettempdir(), f"stalltrace-hooks-{os.geteuid()}")
    for folder in usual, spare:
        try:
            folder.mkdir(mode=0o700 if folder is spare else 0o777, parents=True, exist_ok=True)
        except OSError:
            continue
        # Anyone can make the spare folder first, and put code of their own in it.
        is_trusted = folder is usual or folder.lstat().st_uid == os.geteuid()
        if is_trusted and ((folder / library_name()).exists() or os.access(folder, os.W_OK)):
            return folder
    raise CompilerError(f"cannot write to {usual}: set STALLTRACE_CACHE to another folder")


def library_name() -> str:
    digest = hashlib.sha256(repr((torch.version.git_version, flags())).encode())
    digest.update(str((TORCH / "lib" / "libtorch_cpu.so").stat().st_size).encode())
    for source in SOURCES:
        digest.update(source.read_bytes())
    return f"libstalltrace-hook-{torch.__version__}-{digest.hexdigest()[:16]}.so"


def flags() -> list[str]:
    abi = int(torch.compiled_with_cxx11_abi())
    return ["-std=c++20", "-O1", "-shared", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={abi}"]


def find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]}, which is not" if chosen else "no C++ compiler is"
    raise CompilerError(f"{missing} installed. True values need one, such as g++")


def torch_headers() -> list[str]:
    """conda-forge links torch/lib to the environment's own folder, and keeps the headers there."""
    beside_library = (TORCH / "lib" / "libtorch_cpu.so").resolve().parents[1] / "include"
    folders = [TORCH / "include", beside_library]
    if not any((folder / "ATen").is_dir() for folder in folders):
        raise CompilerError("this PyTorch lacks its C++ headers, in torch/include. Reinstall it")
    # Naming the compiler's own folder would change the order in which it finds libc's headers.
    return [f"-isystem{folder}" for folder in folders if folder != Path("/usr/include")]


def compile_into(library: Path, log: Path) -> None:
    """The log is left only after a failure."""
    partial = library.with_suffix(".partial")
    includes = ["-I", HERE.parent.parent, *torch_headers()]
    libraries = ["-L", TORCH / "lib", "-lc10", "-ltorch_cpu"]
    command = [*find_compiler(), *flags(), *includes, SOURCES[0], *libraries, "-o", partial]
    print(f"stalltrace: compiling a hook for PyTorch {torch.__version__}, once", file=sys.stderr)
    environment = {
        name: value
        for name, value in os.environ.items()
        if name != "LD_PRELOAD" and not name.startswith("STALLTRACE_")
    }
    with log.open("wb") as output:
        status = subprocess.call(
            list(map(str, command)),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    if status == 0:
        partial.replace(library)
        log.unlink()
    else:
        log.touch()


def load(library: Path) -> ctypes.PyDLL | None:
    """PyDLL keeps the GIL, so that no thread runs an operation with only some hooks in place."""
    try:
        return ctypes.PyDLL(str(library)) if is_whole(library) else None
    except OSError:
        return None


def is_whole(library: Path) -> bool:
    """Loading a file that was cut short can be fatal. Its section headers come last."""
    with library.open("rb") as file:
        table, size, count = struct.unpack("<40xQ10xHH", file.read(62).ljust(62, b"\xff"))
    return bool(library.stat().st_size >= table + size * count)


def load_hook() -> ctypes.PyDLL:
    """One rank compiles, and the others wait for it. A damaged library is compiled again."""
    library = cache_folder() / library_name()
    if hook := load(library):
        return hook
    log, waiting_since = library.with_suffix(".log"), time.time()
    with library.with_suffix(".lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if hook := load(library):
            return hook
        if not (log.exists() and log.stat().st_mtime > waiting_since):
            compile_into(library, log)
    if log.exists():
        # A gap's text is limited in length, so the log's long name is left out.
        raise CompilerError(
            f"the hook did not compile against this PyTorch: see {log.parent}/*.log"
        )
    return ctypes.PyDLL(str(library))
