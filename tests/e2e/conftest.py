import pytest

from harness import PROGRAMS, TORCH, compile_c, linked_to, real_cudart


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
