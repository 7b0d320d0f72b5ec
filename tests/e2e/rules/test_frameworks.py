"""The advice in frameworks.ini: against each package's source, and on jobs that use the package."""

import re

import pytest

import gallery_stacks
from framework_entries import ENTRIES, frame_exists, is_accepted, packages_of
from harness import (
    PACKAGES,
    PROGRAMS,
    ROOT,
    TORCH,
    Recording,
    execute,
    findings_of,
    record,
    stalltrace,
)

pytestmark = pytest.mark.timed_findings

FRAME_KEYS = ["at", "through", "unless", "job"]
KEYS = {"rule", "subject", "precision", "setting", "message", "fix", "also", "accepts", *FRAME_KEYS}
# For each job of frameworks.py, the gallery's stack that has its packages.
STACK_OF = {
    "accelerate": "hf_accelerate",
    "deepspeed": "deepspeed_zero",
    "lightning": "lightning_trainer",
    "plain_language_model": "hf_trainer",
    "timm": "timm_resnet",
    "trainer": "hf_trainer",
}

# The entries that each of the gallery's examples gets. Its tuned run follows them.
IN_GALLERY = {
    "hf_trainer": {
        "trainer-blocking-batch",
        "trainer-float32",
        "trainer-nan-filter",
        "trainer-unfused-model",
    },
    "hf_accelerate": {
        "accelerate-blocking-batch",
        "accelerate-grad-scaler",
        "transformers-mask-test",
        "transformers-unfused-model",
    },
    "lightning_trainer": {
        "lightning-float32",
        "lightning-pageable-batch",
        "lightning-progress-bar",
        "torchmetrics-confusion-matrix",
    },
    "timm_resnet": {"timm-grad-scaler", "torch-sync-batch-norm"},
    "deepspeed_zero": {
        "deepspeed-overflow-check",
        "deepspeed-overflow-loop",
        "deepspeed-throughput-timer",
    },
}

# For an entry: a job of frameworks.py, the arguments that bring the finding, and those that fix it.
NON_BLOCKING = {"accelerator_config": {"non_blocking": True}}
T4 = {"gpu": "t4"}
DDP = {"ddp": True}
TWO_RANKS = DDP | {"ranks": 2}  # Accelerate uses no DDP on one
FUSED = {"optim": "adamw_torch_fused"}
EAGER = {"attn_implementation": "eager"}
FLOAT16 = {"fp16": {"enabled": True, "loss_scale": 128}}
CASES = {
    "trainer-blocking-batch": ("trainer", {"encoded": True}, NON_BLOCKING),
    "trainer-pageable-batch": (
        "trainer",
        NON_BLOCKING | {"dataloader_pin_memory": False},
        {"dataloader_pin_memory": True},
    ),
    "trainer-grad-scaler": (
        "trainer",
        {"fp16": True, "optim": "adamw_torch"},
        FUSED,
    ),
    "lightning-grad-scaler": (
        "lightning",
        {"package": "pytorch_lightning", "precision": "16-mixed"},
        {"precision": "bf16-mixed"},
    ),
    "trainer-float32": ("trainer", {}, {"tf32": True}),
    "trainer-no-tf32": ("trainer", T4, {"fp16": True}),
    "trainer-math-attention": ("trainer", {"model": {"head_dim": 18}}, {"bf16": True}),
    "transformers-mask-test": ("plain_language_model", {"masked": True}, {"masked": False}),
    "transformers-eager-attention": (
        "plain_language_model",
        EAGER,
        {"attn_implementation": "sdpa"},
    ),
    "transformers-capped-attention": (
        "plain_language_model",
        EAGER | {"kind": "gemma2", "head_dim": 32, "num_key_value_heads": 2},
        {"attn_implementation": "flex_attention"},
    ),
    "transformers-vocabulary": ("plain_language_model", {"vocab_size": 1001}, {"padded_to": 64}),
    "lightning-no-tf32": ("lightning", T4, {"precision": "16-mixed"}),
    "accelerate-float32": ("accelerate", {}, {"mixed_precision": "bf16"}),
    "accelerate-no-tf32": ("accelerate", T4, {"mixed_precision": "fp16"}),
    "deepspeed-float32": ("deepspeed", {}, {"bf16": {"enabled": True}}),
    "deepspeed-no-tf32": ("deepspeed", T4, FLOAT16),
    "timm-attention": (
        "timm",
        {"switch": {"set_fused_attn": {"enable": False}}},
        {"switch": {"set_fused_attn": {"enable": True}}},
    ),
    "timm-experimental-attention": (
        "timm",
        {"name": "swin_tiny_patch4_window7_224", "embed_dim": 24, "depths": [1, 1]},
        {"switch": {"set_fused_attn": {"experimental": True}}},
    ),
    "trainer-tf32": ("trainer", {"images": True, "tf32": False}, {"tf32": True}),
    "trainer-adafactor": ("trainer", {"optim": "adafactor"}, FUSED),
    "trainer-adam-loop": ("trainer", {"foreach": False}, FUSED | {"foreach": None}),
    "trainer-find-unused": ("trainer", TWO_RANKS, {"ddp_find_unused_parameters": False}),
    "trainer-loader-workers": ("trainer", {"delay": 0.05}, {"dataloader_num_workers": 4}),
    "trainer-workers-restart": (
        "trainer",
        {"dataloader_num_workers": 1, "num_train_epochs": 2},
        {"dataloader_persistent_workers": True},
    ),
    "transformers-gelu": (
        "plain_language_model",
        {"hidden_act": "gelu_new"},
        {"hidden_act": "gelu_pytorch_tanh"},
    ),
    "lightning-anomaly-mode": ("lightning", {"detect_anomaly": True}, {"detect_anomaly": False}),
    "lightning-cudnn-benchmark": (
        "lightning",
        {"images": True, "benchmark": True},
        {"benchmark": False},
    ),
    "lightning-find-unused": (
        "lightning",
        DDP | {"strategy": "ddp_find_unused_parameters_true"},
        {"strategy": "ddp"},
    ),
    "accelerate-find-unused": (
        "accelerate",
        TWO_RANKS | {"find_unused": True},
        {"find_unused": False},
    ),
    "deepspeed-adam-loop": ("deepspeed", {"foreach": False}, {"foreach": True}),
    "timm-optimizer-loop": ("timm", {"foreach": False}, {"foreach": True}),
    "timm-old-ema": ("timm", {"ema": ("ModelEmaV2", {})}, {"ema": ("ModelEmaV3", {})}),
    "timm-ema-loop": (
        "timm",
        {"ema": ("ModelEmaV3", {"foreach": False})},
        {"ema": ("ModelEmaV3", {"foreach": True})},
    ),
    "timm-adaptive-clipping": ("timm", {"clip_mode": "agc"}, {"clip_mode": "norm"}),
}

TESTED_ELSEWHERE = {"deepspeed-hpz"}  # in test_deepspeed.py


def frames_of(entry):
    return [frame for key in FRAME_KEYS for frame in entry.get(key, "").replace(";", " ").split()]


def faults_in_form(entry):
    text = entry.get("fix") or entry["also"]
    named = re.findall(r'(\w+)[=(]|"([\w-]+)"', text)
    claimed = re.split(r"[\s:,.]", entry["accepts"])
    yield from (f"{key} is not a key" for key in entry.keys() - KEYS)
    yield from (f"accepts lacks {a or b}" for a, b in named if (a or b) not in claimed)
    if ("fix" in entry) == ("also" in entry):
        yield "it needs either a fix or an also"
    if entry["setting"] not in text:
        yield "the fix does not hold the setting"
    if not entry.keys() & {"at", "through", "job"}:
        yield "it names no frame"
    if not entry.keys() & {"at", "through"} and entry["rule"] != "slow-precision":
        yield "it would fit the user's own lines"


def faults(entry):
    yield from faults_in_form(entry)
    yield from (f"no frame {frame}" for frame in frames_of(entry) if not frame_exists(frame))
    yield from (f"not {claim}" for claim in entry["accepts"].split() if not is_accepted(claim))


@pytest.mark.parametrize("name", ENTRIES)
def test_an_entry_names_only_what_its_package_has(name):
    assert list(faults(ENTRIES[name])) == []


@pytest.mark.parametrize(
    ("key", "old", "new", "fault"),
    [
        ("at", "trainer.py", "trainers.py", "no frame"),
        ("at", "Trainer.*", "Trainer.run_epoch", "no frame"),
        ("at", "isnan", "is_nan", "no frame"),
        ("accepts", "TrainingArguments", "OptimizerNames", "not transformers"),
        ("fix", "Training is", "With skip_nan=True, training is", "accepts lacks skip_nan"),
        ("setting", "False", "True", "the fix does not hold"),
    ],
)
def test_a_mistake_in_an_entry_is_caught(key, old, new, fault):
    entry = ENTRIES["trainer-nan-filter"]
    (found,) = faults(entry | {key: entry[key].replace(old, new)})
    assert found.startswith(fault)


def test_each_entry_has_a_job_that_shows_it():
    shown = TESTED_ELSEWHERE.union(CASES, *IN_GALLERY.values())
    assert shown == ENTRIES.keys()


def advice_in(report):
    return {finding["advice"]["name"] for finding in report["findings"] if finding["advice"]}


def place(finding):
    return finding["rule"], finding["file"], finding["line"]


def run(folder, job, arguments):
    folder.mkdir(exist_ok=True)
    arguments = dict(arguments)
    gpu, ranks = arguments.pop("gpu", "a100"), arguments.pop("ranks", 1)
    env = gallery_stacks.environment(ranks, packages_of(STACK_OF[job]), folder / "caches")
    launcher = [gallery_stacks.EXAMPLES / "launch.py", "--plain", folder, str(ranks)]
    command = [PROGRAMS / "rules" / "frameworks.py", job]
    command += [f"{name}={value!r}" for name, value in arguments.items()]
    command = launcher + command if ranks > 1 else command
    return record(folder, TORCH["newest"], *command, env=env, options=["--gpu", gpu])


@pytest.mark.long
@pytest.mark.parametrize("stack", IN_GALLERY)
def test_the_gallery_gets_its_advice_and_following_it_ends_it(tmp_path, stack):
    script = ROOT / "scripts" / "checks" / "gallery"
    env = {"STALLTRACE_CACHE": PACKAGES}
    execute(script, "--check", stack, "-o", tmp_path, env=env, timeout=1000)
    default, tuned = (Recording(tmp_path / n / "traces", None) for n in (stack, f"{stack}-tuned"))
    assert (advice_in(default.json()), advice_in(tuned.json())) == (IN_GALLERY[stack], set())


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_a_job_gets_its_advice_and_following_it_ends_the_finding(tmp_path, name):
    job, fault, fix = CASES[name]
    before = run(tmp_path / "before", job, fault).json()
    after = run(tmp_path / "after", job, fault | fix).json()
    advised = [f for f in before["findings"] if f["advice"] and f["advice"]["name"] == name]
    assert advised and all(ENTRIES[name]["setting"] in finding["fix"] for finding in advised)
    assert not {*map(place, advised)} & {*map(place, after["findings"])}
    assert name not in advice_in(after)


@pytest.fixture(scope="module")
def own_trainer(tmp_path_factory):
    """Its compute_loss tests the loss and calls send_to_device, as the Trainer itself does."""
    return run(tmp_path_factory.mktemp("own"), "trainer", {"own_code": True})


def test_only_the_frameworks_own_use_of_a_line_gets_its_setting(own_trainer):
    report = own_trainer.json()
    findings = findings_of(report, "sync-d2h-copy") + findings_of(report, "sync-h2d-copy")
    own = [f for f in findings if f["user_frame"]["function"].endswith("compute_loss")]
    assert {"frameworks.py", "operations.py"} <= {f["file"].rpartition("/")[2] for f in own}
    assert [f["advice"] for f in own] == [None] * len(own)
    assert advice_in(report) >= IN_GALLERY["hf_trainer"]


def test_a_cause_in_all_of_a_librarys_model_is_at_the_line_that_calls_it(own_trainer):
    (finding,) = findings_of(own_trainer.json(), "slow-precision")
    assert finding["function"].endswith("compute_loss") and "model(**inputs)" in finding["source"]


@pytest.mark.long
def test_a_cause_in_several_lines_of_the_users_step_is_in_that_step(tmp_path):
    report = run(tmp_path, "lightning", {"twice": True}).json()
    (finding,) = findings_of(report, "slow-precision")
    assert finding["file"].endswith("frameworks.py") and "self.layers(batch)" in finding["source"]


@pytest.mark.parametrize("form", ["text", "markdown", "github", "sarif", "junit", "html"])
def test_every_format_has_the_setting(own_trainer, form):
    printed = stalltrace("check", own_trainer.directory, f"--format={form}").stdout
    assert "logging_nan_inf_filter=False" in printed.replace("\\", "")


def test_the_gate_has_the_setting(own_trainer):
    report = own_trainer.gate(ROOT / "tests" / "traces" / "v1-3" / "baseline.json")
    assert ENTRIES["trainer-nan-filter"]["fix"] in [c["fix"] for c in report["gate"]["changes"]]


@pytest.mark.long
def test_a_setting_for_bfloat16_is_not_advised_in_float16(tmp_path):
    zero = {"stage": 2, "reduce_bucket_size": 1 << 20}
    report = run(tmp_path, "deepspeed", FLOAT16 | {"zero_optimization": zero}).json()
    (check,) = [f for f in report["findings"] if f["function"].endswith("has_overflow")]
    assert check["advice"] is None and "deepspeed-throughput-timer" in advice_in(report)
