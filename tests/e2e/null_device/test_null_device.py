import json

from harness import EXAMPLES, PROGRAMS, execute, notices, null_device_alone, record

BEHAVIOUR = """
import json, torch
facts = {"name": torch.cuda.get_device_name(), "count": torch.cuda.device_count()}
data = torch.arange(1, 100_000)
facts["copies_copy"] = data.cuda().clone().cpu().equal(data)
facts["recycled_is_zero"] = not torch.empty(99_999, dtype=torch.long, device="cuda").cpu().any()
facts["pinned"] = [data.pin_memory().is_pinned(), data.is_pinned()]
facts["compiled_at_run_time"] = round(torch.special.i1(torch.ones(1, device="cuda")).item(), 4)
facts["dot"] = torch.ones(3, device="cuda").dot(torch.ones(3, device="cuda")).item()
try:
    torch.empty(81 << 30, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    facts["has_a_capacity"] = True
stats = torch.cuda.memory_stats()
allocated = [stats[f"{kind}.all.allocated"] for kind in ("allocation", "allocated_bytes")]
print(json.dumps([facts, *allocated]))
"""

UNIMPLEMENTED = """
import ctypes, torch
torch.ones(1, device="cuda")
cudnn = ctypes.CDLL("libcudnn.so.9")
cudnn.cudnnGetErrorString.restype = ctypes.c_char_p
print(cudnn.cudnnGetErrorString(cudnn.cudnnCreatePoolingDescriptor(None)))
"""


def test_memory_behaves_like_a_devices(any_torch, tmp_path):
    env = {"USE_PYTORCH_KERNEL_CACHE": 0}
    recording = record(tmp_path, any_torch, "-c", BEHAVIOUR, env=env, warm=True)
    assert "does not implement" not in recording.result.stderr
    facts, tensors, tensor_bytes = json.loads(recording.result.stdout)
    assert facts == {
        "name": "stalltrace null device",
        "count": 1,
        "copies_copy": True,
        "recycled_is_zero": True,
        "pinned": [True, False],
        "compiled_at_run_time": 0.5652,
        "dot": 3,
        "has_a_capacity": True,
    }
    totals = recording.json()["totals"]
    assert (totals["tensor_allocs"], totals["tensor_bytes"]) == (tensors, tensor_bytes)


def test_a_missing_call_fails_by_name_even_if_the_job_swallows_it(torch, tmp_path):
    recording = record(tmp_path, torch, "-c", UNIMPLEMENTED, warm=True)
    message = "null device does not implement cudnnCreate"
    assert message in recording.result.stdout and message in recording.result.stderr
    assert message in notices(recording.json())["unimplemented-call"]
    assert recording.check() == 3


def test_it_works_without_the_recorder(torch):
    command = [torch, EXAMPLES / "clipping_fixed.py", "--model=conv", "--steps=3", "--time"]
    assert execute(*command, env={"LD_PRELOAD": null_device_alone()}).stdout.startswith("step_ms ")


def test_common_layers_and_settings_train(any_torch, tmp_path):
    recording = record(tmp_path, any_torch, PROGRAMS / "null_device/layers.py")
    assert recording.result.stdout == "22 cases\n"
    assert "does not implement" not in recording.result.stderr


def test_python_lets_go_of_the_gil_before_it_exits(torch, tmp_path):
    script = (
        "import atexit, time, torch; start = []\n"
        "atexit.register(lambda: print(time.monotonic() - start[0]))\n"
        "torch.ones(1, device='cuda'); len([i for i in range(9)])\n"
        "atexit.register(lambda: start.append(time.monotonic()))"
    )
    assert float(record(tmp_path, torch, "-c", script).result.stdout) >= 0.1


def test_one_process_may_hold_several_ranks(torch, tmp_path):
    script = (
        "import torch\n"
        "parts = [torch.full((1 << 20,), i + 1.0).to(f'cuda:{i}') for i in range(3)]\n"
        "torch.cuda.nccl.all_reduce(parts); print([part.cpu().unique().item() for part in parts])"
    )
    recording = record(tmp_path, torch, "-c", script, env={"CUDA_VISIBLE_DEVICES": "0,1,2"})
    report = recording.json()
    assert recording.result.stdout == "[6.0, 6.0, 6.0]\n"
    assert (report["ranks"], report["complete"], report["collectives"][0]["group_size"]) == (
        1,
        True,
        3,
    )
