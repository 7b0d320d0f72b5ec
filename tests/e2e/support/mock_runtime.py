"""Builds stand-ins for libcudart, with the real library's names and symbol version."""

import re

from harness import PROGRAMS, compile_c, execute, exported, real_cudart


def link_library(output, cuda, *arguments, version=None):
    versions = output.with_name("versions.map")
    output.parent.mkdir(parents=True, exist_ok=True)
    versions.write_text(f"{version or output.name} {{ global: *; }};")
    linking = ["-shared", "-fPIC", f"-Wl,-soname,{output.name},--version-script={versions}"]
    return compile_c(output, *linking, *arguments, cuda=cuda)


def link_runtime(output, cuda, *arguments):
    return link_library(output, cuda, *arguments, version=f"libcudart.so.{cuda}")


def names_in(library):
    return sorted({name.partition("@")[0] for name in exported(library)})


def stubs_of(library, folder):
    """A source in which each of its calls succeeds, and does nothing, unless another defines it."""
    folder.mkdir(parents=True, exist_ok=True)
    stubs = folder / "stubs.c"
    stub = "__attribute__((weak)) int {}(void) {{ return 0; }}\n"
    stubs.write_text("".join(stub.format(name) for name in names_in(library)))
    return stubs


def mock_runtime(folder, cuda, identity=1, name=None):
    """tests/programs/mocks/mock_cudart.c, and stubs for every other call."""
    stubs = stubs_of(real_cudart(cuda), folder)
    sources = [stubs, PROGRAMS / "mocks/mock_cudart.c", f"-DMOCK_IDENTITY={identity}"]
    return link_runtime(folder / (name or f"libcudart.so.{cuda}"), cuda, *sources)


def prototypes(folder, cuda):
    """Each call's parameter types, as the compiler reads them from NVIDIA's headers."""
    source = folder / "header.c"
    source.write_text("#include <cuda_runtime_api.h>\n")
    found = {}
    for flags in [], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]:
        listing = folder / "prototypes.txt"
        compile_c(folder / "header.o", "-c", source, "-aux-info", listing, *flags, cuda=cuda)
        for name, types in re.findall(r"extern cudaError_t (\w+) \((.*)\);", listing.read_text()):
            found[name] = [] if types == "void" else types.split(", ")
    return found


def plugin_host(folder, scope, *runtimes):
    """A command that loads a plugin for each (CUDA version, library), and its output unrecorded."""
    host = compile_c(folder / "load_plugins", PROGRAMS / "recorder/load_plugins.c", "-ldl")
    command = [host, scope]
    for index, (cuda, library) in enumerate(runtimes):
        arguments = ["-shared", "-fPIC", PROGRAMS / "recorder/plugin.c", library]
        output = folder / f"plugin{index}.so"
        command.append(compile_c(output, *arguments, f"-Wl,-rpath,{library.parent}", cuda=cuda))
    return command, execute(*command).stdout
