import os

import pytest

from harness import PROGRAMS, SETUPS, TORCH, compile_c, linked_to, real_cudart


@pytest.fixture(scope="session", params=list(TORCH))
def any_torch(request):
    return TORCH[request.param]


@pytest.fixture(scope="session")
def torch():
    return TORCH["newest"]


@pytest.fixture(scope="session")
def c_loop(tmp_path_factory):
    """tests/programs/loop.c, linked to the real libcudart 13."""
    output = tmp_path_factory.mktemp("loop") / "loop"
    return compile_c(output, PROGRAMS / "loop.c", *linked_to(real_cudart(13)))


@pytest.fixture(scope="session", params=["cpu", "null"])
def setup(request):
    return SETUPS[request.param]


@pytest.fixture(scope="module", params=["3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"])
def python(request):
    found = os.environ.get("TEST_PYTHON_" + request.param.replace(".", "_"))
    if not found:
        pytest.skip(f"no Python {request.param}: install it, or micromamba")
    return found
