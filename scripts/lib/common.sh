# shellcheck shell=bash
# Sourced by the other scripts: where things are, and how missing ones are installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${STALLTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stalltrace}

# The newest PyTorch that the tests pin, and the oldest that they run.
# shellcheck disable=SC2034
{
    torch_newest=2.16.0
    torch_oldest=2.11.0
    torch_cpu=2.14.1
    transformers_version=5.27.1
    # These go on PYTHONPATH, so that one PyTorch serves several releases of DeepSpeed.
    extras=(einops hjson msgpack ninja packaging psutil py-cpuinfo pydantic tqdm coverage)
    build_packages=(build-essential meson ninja-build pkg-config python3 python3-venv
        libunwind-dev binutils-dev libiberty-dev libglib2.0-dev libjansson-dev libyajl-dev
        libzstd-dev zlib1g-dev)
}

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# alone LOCK COMMAND...: runs it when no other script holds that lock. CI lints while it tests.
alone() {
    mkdir -p "$(dirname "$1")"
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"$1"
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    alone "$cache/packages.lock" install_missing "$@"
}

install_missing() {
    local package missing=() sudo=()
    if ! command -v dpkg-query >/dev/null; then
        say "not Debian or Ubuntu: assuming that the equivalents of these are installed: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    say "installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# cached NAME COMMAND...: fills $cache/NAME by running COMMAND with that path as its first
# argument, unless the same command already did. An interrupted download starts again.
cached() {
    local directory=$cache/$1 fill=$2
    shift 2
    mkdir -p "${directory%/*}"
    (
        flock 9
        [[ $(cat "$directory/.complete" 2>/dev/null) == "$*" ]] && exit
        say "downloading $* into $directory"
        rm -rf "$directory"
        "$fill" "$directory" "$@" >&2 || die "could not install $*"
        printf '%s\n' "$*" >"$directory/.complete"
    ) 9>"$directory.lock"
}

# Distributions build Python with profile feedback, and pyenv does not: it is a third slower.
base_python() {
    /usr/bin/python3 -c 'import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11) and os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sys.executable)' 2>/dev/null || echo python3
}

fill_environment() {
    "$(base_python)" -m venv "$1" && "$1/bin/python" -m pip install -q --no-cache-dir "${@:2}"
}

# Prints the folder of a virtual environment that holds the given requirements.
environment() {
    local name=$1
    shift
    # One whose base interpreter has gone is of no use.
    [[ -x $cache/$name/bin/python ]] || rm -f "$cache/$name/.complete"
    cached "$name" fill_environment "$@" && printf '%s\n' "$cache/$name"
}

# Prints the Python of an environment with that version of PyTorch, in its CUDA build.
torch_python() {
    local folder
    folder=$(environment "torch-$1" "torch==$1" numpy) && printf '%s\n' "$folder/bin/python"
}

# Prints the folder of the environment that has pytest and the pinned linters.
tool_environment() {
    environment tools pytest==9.2.0 pytest-xdist ruff==0.17.8 mypy==2.5.0 clang-format==14.0.6
}

fill_conda() {
    micromamba create -q -y -p "$1" -c conda-forge "${@:2}"
}

# Prints an interpreter for that version of CPython, if there is one or conda-forge can supply it.
find_python() {
    local version=$1 candidate
    for candidate in "$(command -v "python$version")" \
        "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
        if "$candidate" -c 'import ctypes' 2>/dev/null; then
            printf '%s\n' "$candidate"
            return
        fi
    done
    command -v micromamba >/dev/null || return 0
    local packages=("python=${version%t}")
    [[ $version != *t ]] || packages+=(python-freethreading)
    cached "python-$version" fill_conda "${packages[@]}" && echo "$cache/python-$version/bin/python"
}

# fill_environment_of FOLDER VERSION REQUIREMENT...: on that version of CPython. Modules are compiled
# when they are first imported, which most never are.
fill_environment_of() {
    local python
    python=$(find_python "$2")
    [[ $python ]] || die "no Python $2: install it, or micromamba"
    "$python" -m venv "$1" && "$1/bin/python" -m pip install -q --no-cache-dir --no-compile "${@:3}"
}

# Prints the Python of an environment with the CPU build of PyTorch. PyPI has none for Linux, so
# without micromamba it is the CUDA build, which runs on the CPU when it finds no GPU.
cpu_torch_python() {
    if command -v micromamba >/dev/null; then
        cached torch-cpu fill_conda python=3.13 "pytorch-cpu=$torch_cpu" numpy pip &&
            printf '%s\n' "$cache/torch-cpu/bin/python"
    else
        say "no micromamba: the CUDA build of PyTorch stands in for the CPU build"
        torch_python "$torch_newest"
    fi
}

# fill_for FOLDER PYTHON REQUIREMENT...: packages for that Python's PYTHONPATH.
fill_for() {
    "$2" -m pip install -q --no-cache-dir --root-user-action ignore --target "$1" "${@:3}"
}

# The same, but only what that Python lacks: with --target alone, pip installs a second PyTorch.
fill_beside() {
    local report missing
    report=$("$2" -m pip install -q --no-cache-dir --dry-run --report - "${@:3}") || return
    mapfile -t missing < <("$2" -c 'import json, sys
for package in json.load(sys.stdin)["install"]:
    print("{name}=={version}".format_map(package["metadata"]))' <<<"$report")
    fill_for "$1" "$2" --no-deps "${missing[@]}"
}

# packages_beside_torch NAME REQUIREMENT...: prints a folder for the newest PyTorch's PYTHONPATH.
packages_beside_torch() {
    local python
    python=$(torch_python "$torch_newest") &&
        cached "$1/site-packages" fill_beside "$python" "${@:2}" &&
        printf '%s\n' "$cache/$1/site-packages"
}

# Prints the folder that holds transformers and what it needs.
transformers_packages() {
    packages_beside_torch transformers "transformers==$transformers_version"
}

fill_unpacked() {
    local pip
    pip=$(environment pip pip) &&
        "$pip/bin/python" -m pip install -q --no-cache-dir --no-deps --target "$1" "${@:2}"
}

# Prints a folder for that Python's PYTHONPATH, with the profilers that overhead is compared with.
profiler_packages() {
    local name
    name=profilers-$("$1" -c 'import sys; print(sys.implementation.cache_tag)')
    cached "$name" fill_for "$1" py-spy==0.4.4 memray==1.21.0 && printf '%s\n' "$cache/$name"
}

# Prints the PYTHONPATH that adds that release of DeepSpeed to the CPU build.
deepspeed_on_cpu() {
    cached extras-cpu fill_for "$(cpu_torch_python)" "${extras[@]}" &&
        cached "deepspeed-$1/site-packages" fill_unpacked "deepspeed==$1" &&
        printf '%s\n' "$cache/deepspeed-$1/site-packages:$cache/extras-cpu"
}

# Prints a folder for PYTHONPATH, with what PyTorch's OpInfo database imports.
opinfo_packages() {
    cached opinfo/site-packages fill_unpacked expecttest==0.3.0 packaging &&
        printf '%s\n' "$cache/opinfo/site-packages"
}

# Prints a folder for PYTHONPATH, with Perfetto's schema.
perfetto_packages() {
    cached perfetto/site-packages fill_unpacked perfetto==0.59.1 protobuf &&
        printf '%s\n' "$cache/perfetto/site-packages"
}

# Prints a folder for the PYTHONPATH of that Python, with Holistic Trace Analysis and what it imports.
# It also asks for JupyterLab, which only its notebooks use.
hta_packages() {
    cached hta/site-packages fill_unpacked HolisticTraceAnalysis==0.5.0 &&
        cached hta/needs fill_for "$1" "pandas<3" networkx plotly pydot psutil pyyaml &&
        printf '%s\n' "$cache/hta/site-packages:$cache/hta/needs"
}

# Prints the folder, with include/ and lib/, of NVIDIA's PyPI runtime for CUDA 12 or 13.
pypi_cuda() {
    if [[ $1 == 12 ]]; then
        cached cuda-12 fill_unpacked nvidia-cuda-runtime-cu12==12.9.79 \
            nvidia-cuda-nvcc-cu12==12.9.86 || return
        # CUDA 12 keeps part of the runtime's headers in the compiler's package.
        ln -sfn ../../cuda_nvcc/include/crt "$cache/cuda-12/nvidia/cuda_runtime/include/crt"
        printf '%s\n' "$cache/cuda-12/nvidia/cuda_runtime"
    else
        cached cuda-13 fill_unpacked nvidia-cuda-runtime==13.2.86 nvidia-cuda-crt==13.2.86 \
            nvidia-nvtx==13.2.86 && printf '%s\n' "$cache/cuda-13/nvidia/cu13"
    fi
}

# The same for CUPTI.
pypi_cupti() {
    if [[ $1 == 12 ]]; then
        cached cupti-12 fill_unpacked nvidia-cuda-cupti-cu12==12.9.79 &&
            printf '%s\n' "$cache/cupti-12/nvidia/cuda_cupti"
    else
        cached cupti-13 fill_unpacked nvidia-cuda-cupti==13.2.86 &&
            printf '%s\n' "$cache/cupti-13/nvidia/cu13"
    fi
}

# build FOLDER [meson options]: builds the targets that $targets names, or else all.
build() {
    alone "$1/build.lock" configure_and_build "$@"
}

configure_and_build() {
    local folder=$1 options=$1/build.options chosen
    read -ra chosen <<<"${targets:-}"
    shift
    say "building in $folder"
    if [[ ! -e $folder/build.ninja ]]; then
        meson setup "$folder" "$root" "$@" >"$folder/setup.log" 2>&1 || {
            cat "$folder/setup.log" >&2
            die "meson setup failed"
        }
    elif (($#)) && ! [[ $options -nt $folder/build.ninja && $(<"$options") == "$*" ]]; then
        # This rewrites files that a linter may be reading, so it runs only when needed.
        meson configure "$folder" "$@" >/dev/null
    fi
    ninja -C "$folder" "${chosen[@]}" >"$folder/build.log" || {
        cat "$folder/build.log" >&2
        die "the build failed"
    }
    printf '%s\n' "$*" >"$options"
}
