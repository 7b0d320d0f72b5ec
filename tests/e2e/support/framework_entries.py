"""The entries of frameworks.ini, and the source of the packages that they name."""

import ast
import configparser
import functools
import os
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import mock

import gallery_stacks
from harness import PACKAGES, ROOT, TORCH, site_packages
from shell import common

_parser = configparser.ConfigParser(delimiters="=", comment_prefixes="#", interpolation=None)
_parser.read_string((ROOT / "analyzer" / "detect" / "frameworks.ini").read_text())
ENTRIES = {name: dict(_parser[name]) for name in _parser.sections()}
STACKS = gallery_stacks.read_stacks()
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@functools.cache
def packages_of(stack):
    """The PYTHONPATH of one of the gallery's stacks."""
    with mock.patch.dict(os.environ, STALLTRACE_CACHE=str(PACKAGES)):
        return gallery_stacks.install(STACKS[stack])


@functools.cache
def roots():
    """Where the sources are. Only the Trainer's stack runs in CI, so the others are unpacked with
    no dependencies, which would be hundreds of megabytes."""
    others = ["deepspeed_zero", "lightning_trainer", "timm_resnet"]
    deepspeed, lightning, timm = (STACKS[name].requires[0] for name in others)
    sources = [deepspeed, lightning, f"pytorch-{lightning}", "torchmetrics==1.9.0", timm]
    command = 'cached gallery/sources fill_unpacked --no-compile "$@"'
    common(command, *sources, env=os.environ | {"STALLTRACE_CACHE": str(PACKAGES)})
    runnable = map(Path, packages_of("hf_trainer"))
    return [PACKAGES / "gallery" / "sources", *runnable, site_packages(TORCH["newest"])]


def files(glob):
    return [path for root in roots() for path in sorted(root.glob(glob))]


def definitions_in(node, prefix=""):
    """Each function, class and global below the node, with its qualified name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS):
            yield prefix + child.name, child
            inner = "." if isinstance(child, ast.ClassDef) else ".<locals>."
            yield from definitions_in(child, prefix + child.name + inner)
        elif isinstance(child, ast.Assign) and not prefix:
            yield ast.unparse(child.targets[0]), child
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from definitions_in(child, prefix)


@functools.cache
def parsed(path):
    text = path.read_text()
    return text.splitlines(), list(definitions_in(ast.parse(text)))


def find(file_glob, name_glob):
    """The matching definitions, each with its lines."""
    word = name_glob.rpartition(".")[2].strip("*")
    for path in files(file_glob):
        if word in path.read_text():
            lines, definitions = parsed(path)
            for name, node in definitions:
                if fnmatchcase(name, name_glob):
                    yield node, lines[node.lineno - 1 : node.end_lineno]


def frame_exists(pattern):
    file, function, code = [*pattern.split(":", 2), ""][:3]
    return any(
        isinstance(node, ast.FunctionDef) and any(code in line for line in lines)
        for node, lines in find(file, function)
    )


def names_taken_by(node):
    """A function's parameters, a class's fields, and the strings that either holds."""
    names = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
    if isinstance(node, ast.FunctionDef):
        names |= {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    if isinstance(node, ast.ClassDef):
        names |= {ast.unparse(part.target) for part in node.body if isinstance(part, ast.AnnAssign)}
    return names


def is_accepted(claim):
    file, definition, *names = claim.replace(",", ":").split(":")
    return any(names_taken_by(node) >= {*names} for node, _ in find(file, definition))
