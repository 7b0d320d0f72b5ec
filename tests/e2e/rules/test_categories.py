import re
from pathlib import Path

import pytest

from harness import BUILD, TORCH, execute, record, stalltrace, torch_release

BACKWARD_PREFIXES = [
    "torch::autograd::Engine::",
    "torch::autograd::python::PythonEngine::",
    "torch::autograd::Node::operator()",
    "torch::autograd::PyNode::",
    "torch::autograd::CppNode<",
    "torch::autograd::GraphTask::",
    "torch::autograd::AccumulateGrad::",
    "torch::autograd::deleteNode",
    "torch::autograd::utils::LambdaPostHook",
    "c10d::Reducer::mark_variable_ready",
    "c10d::Reducer::mark_variable_ready_dense",
    "c10d::Reducer::mark_bucket_ready",
    "c10d::Reducer::autograd_hook",
    "c10d::Reducer::initialize_buckets",
    "c10d::Reducer::initialize_local_used_map",
    "c10d::Reducer::rebuild_buckets",
    "c10d::Reducer::set_static_graph",
]
# As `nm -C`, but most of its time would go into demangling names that cannot match.
LIST_SYMBOLS = 'nm -p --defined-only "$0" | LC_ALL=C grep -E "autograd|Reducer" | c++filt -i'


@pytest.fixture(scope="module")
def symbols():
    """(nm's demangled name, our rule) for each function of the wheels that mentions a prefix."""
    wanted = re.compile("|".join(re.escape(prefix) for prefix in BACKWARD_PREFIXES))
    named = []
    for python in TORCH.values():
        for name in "libtorch_cpu.so", "libtorch_python.so":
            (library,) = Path(python).parents[1].glob(f"lib/*/site-packages/torch/lib/{name}")
            listing = execute("bash", "-o", "pipefail", "-c", LIST_SYMBOLS, library).stdout
            rows = [row.split(" ", 2) for row in listing.splitlines() if wanted.search(row)]
            functions = {address: name for address, kind, name in rows if kind in "tTW"}
            output = execute(BUILD / "tests" / "classify_addresses", library, *functions).stdout
            rules = dict(row.split(" ", 1) for row in output.splitlines())
            named += [(functions[address], rule) for address, rule in rules.items()]
    return named


@pytest.mark.parametrize("prefix", BACKWARD_PREFIXES)
def test_backward_prefix_matches_real_symbols(symbols, prefix):
    rules = [rule for name, rule in symbols if name.startswith(prefix)]
    if prefix.endswith("deleteNode") and torch_release(TORCH["oldest"]) >= (2, 16):
        pytest.skip("this PyTorch has no deleteNode")
    assert rules and all(rule.startswith("BACKWARD ") for rule in rules)


def test_clones_and_leading_return_types_match(symbols):
    backward = [name for name, rule in symbols if rule.startswith("BACKWARD ")]
    assert any("[clone " in name for name in backward)
    assert any(not name.startswith(("torch::", "c10d::")) for name in backward)


def test_a_prefix_among_template_arguments_does_not_match(symbols):
    rules = [rule for name, rule in symbols if name.startswith("std::_Function_handler<")]
    assert rules and set(rules) == {"UNKNOWN"}


def test_users_rules_add_a_category_and_are_explained(c_loop, tmp_path):
    rules = tmp_path / "my.rules"
    rules.write_bytes("category Solver\r\nsolver function step\r\n".encode("utf-16"))
    recording = record(tmp_path, c_loop)
    assert recording.json("--rules", rules)["categories"]["SOLVER"]["syncs"] == 2
    text = recording.text("--rules", rules, "--explain")
    assert f'Category: "solver function step" ({rules}:2) matched' in text
    assert 'Category: "CLIP function clip_grad*" (default.rules:' in text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\nBACKWARDS native x", "my.rules:3: 'BACKWARDS' is not a category"),
        (b"\0\1", "is not a text file"),
        (b"#" * (2 << 20), "larger than 1 MB"),
        (None, "No such file"),
    ],
    ids=["typo", "binary", "huge", "missing"],
)
def test_a_bad_rules_file_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "my.rules").write_bytes(content)
    result = stalltrace("report", tmp_path, "--rules", tmp_path / "my.rules", status=2)
    assert message in result.stderr
