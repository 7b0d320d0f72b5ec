"""Helpers for the tests of long runs, killed runs and disk faults."""

import functools
import subprocess

import pytest

from harness import (
    NCCL,
    PROGRAMS,
    STALLTRACE,
    compile_c,
    environment,
    execute,
    linked_to,
    real_cudart,
)

SMALLEST = 1 << 20  # that --max-size takes
FOREVER = f"steps={10**12}"


@pytest.fixture(scope="session")
def long_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long_run")
    libraries = [*linked_to(real_cudart(13)), *linked_to(NCCL / "lib" / "libnccl.so.2")]
    source = PROGRAMS / "recorder/long_run.c"
    return compile_c(folder / "long_run", "-isystem", NCCL / "include", source, *libraries)


@functools.cache
def preload():
    return execute(STALLTRACE, "preload-path", "--null-device").stdout.strip()


def start(*command, out, env=None, **options):
    """A job under plain LD_PRELOAD, with the smallest limit and pipes for all three streams."""
    own = {"LD_PRELOAD": preload(), "STALLTRACE_OUT": out, "STALLTRACE_MAX_SIZE": "1M"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        list(map(str, command)), env=environment(own | (env or {})), text=True, **pipes | options
    )
