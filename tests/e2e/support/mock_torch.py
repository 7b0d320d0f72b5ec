"""Builds stand-ins for PyTorch's two libraries, with the shape of their hook classes."""

from harness import PROGRAMS, compile_c, linked_to


def mock_torch(folder, *flags):
    def build(name, *arguments):
        common = ["-shared", "-fPIC", "-fvisibility=hidden", f"-Wl,-soname,{name}"]
        source = PROGRAMS / "mocks/mock_torch.cpp"
        return compile_c(folder / name, *common, source, *arguments, compiler="c++")

    return build("libtorch_python.so", *linked_to(build("libtorch_cpu.so", "-DENGINE")), *flags)
