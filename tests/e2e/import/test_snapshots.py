"""Imported memory snapshots, against PyTorch's own statistics."""

import gzip
import io
import json
import pickle
import re
import zipfile

import pytest

from browser import expect, open_tab
from harness import (
    PROGRAMS,
    SETUPS,
    ZEROS,
    Recording,
    changes,
    findings_of,
    line_of,
    notices,
    results,
    stalltrace,
)

PROGRAM = PROGRAMS / "import/snapshots.py"
MEGABYTE = 1 << 20
TRAINING = ["whole", "python", "wrapped", "expandable"]
CHURNS = ["churn", "churn_expandable", "churn_unsplit", "churn_rounded"]


def imported(folder, *files):
    stalltrace("import", "--overwrite", "-o", folder / "traces", *files)
    return Recording(folder / "traces", None)


class Dumps:
    def __init__(self, folder, setup, *cases, env=ZEROS):
        self.folder = folder
        self.figures = dict(results(setup.record(folder, PROGRAM, folder, *cases, env=env)))

    def __getitem__(self, case):
        if (self.folder / case).exists():
            return Recording(self.folder / case / "traces", None)
        return imported(self.folder / case, self.folder / f"{case}.pickle")


@pytest.fixture(scope="module", params=["null", pytest.param("oldest", marks=pytest.mark.long)])
def dumps(request, tmp_path_factory):
    return Dumps(tmp_path_factory.mktemp("dumps"), SETUPS[request.param])


def sites_at(report, mark):
    line, sites = line_of(PROGRAM, mark), report["memory"]["breakdown"]["sites"]
    return [site for site in sites if site["user_frame"] and site["user_frame"]["line"] == line]


@pytest.mark.parametrize("case", TRAINING)
def test_a_training_loop_has_pytorchs_peak_and_known_categories(dumps, case):
    report, figures = dumps[case].json(), dumps.figures[case]
    memory, breakdown = report["memory"], report["memory"]["breakdown"]
    assert memory["peak_bytes"] == figures["peak"] > figures["requested"]
    assert memory["reserved_bytes"] == figures["reserved"]
    assert sum(breakdown["categories"].values()) == figures["peak"]
    assert breakdown["categories"]["UNKNOWN"] < figures["peak"] / 100
    assert {site["category"] for site in sites_at(report, "# the weights")} == {"PARAMETER"}
    assert {site["category"] for site in sites_at(report, "# the batch")} == {"DATA"}
    assert {site["category"] for site in sites_at(report, "# the pass")} == {"BACKWARD"}
    assert ("late-history" in notices(report)) == (case == "wrapped")
    assert ("python-frames-only" in notices(report)) == (case == "python")
    assert not {"no-steps", "too-few-steps", "block-sizes"} & notices(report).keys()


def test_frames_give_what_a_recording_gives(dumps):
    whole, python = dumps["whole"].json(), dumps["python"].json()
    assert whole["categories"] == python["categories"]
    assert whole["categories"]["BACKWARD"]["tensor_bytes"] > 0
    assert (whole["steps"], whole["backward"]["passes"]) == (5, 1)
    assert "AddmmBackward0" in {site["operation"] for site in sites_at(whole, "# the pass")}
    (trace,) = dumps["whole"].directory.glob("*.trace")
    for noise in b"libstalltrace", b"stalltrace::", b"PyEval", b"CachingAllocator":
        assert noise not in trace.read_bytes()


@pytest.mark.parametrize("case", CHURNS)
def test_every_block_has_the_size_that_pytorch_counted(dumps, case):
    report, figures = dumps[case].json(), dumps.figures[case]
    assert report["totals"]["tensor_bytes"] == figures["allocated_in_all"]
    assert report["memory"]["peak_bytes"] == figures["peak"]
    assert report["memory"]["reserved_bytes"] == figures["reserved"]
    assert notices(report).keys() == {"rules-not-run", "nothing-to-judge"}


@pytest.mark.parametrize("case", ["late", "churn_late", "no_context"])
def test_blocks_with_no_stack_count_and_are_not_unknown(dumps, case):
    memory = dumps[case].json()["memory"]
    breakdown = memory["breakdown"]
    assert memory["peak_bytes"] == dumps.figures[case]["peak"]
    assert breakdown["unattributed_bytes"] > 0
    known = sum(breakdown["categories"].values())
    assert known + breakdown["unattributed_bytes"] == memory["peak_bytes"]
    assert "with no stack" in dumps[case].text()


def test_a_peak_that_rests_on_earlier_blocks_is_within_its_bound(dumps):
    report, truth = dumps["churn_short"].json(), dumps.figures["churn_short"]["peak"]
    bound = float(re.search(r"by ([\d.]+) MB in all", notices(report)["block-sizes"])[1])
    assert 0 <= truth - report["memory"]["peak_bytes"] <= bound * MEGABYTE


@pytest.mark.parametrize("case", ["state", "off"])
def test_with_no_history_what_is_live_is_shown_and_cannot_pass(dumps, case):
    report = dumps[case].gate(config="budget peak_bytes 1GB")
    assert report["memory"]["peak_bytes"] == dumps.figures[case]["at_the_end"]
    assert report["verdict"] == "inconclusive" and "no-history" in notices(report)
    assert (report["memory"]["breakdown"]["categories"]["OPTIMIZER"] > 0) == (case == "state")


@pytest.mark.long
def test_with_true_values_and_two_devices(tmp_path):
    env = {"CUDA_VISIBLE_DEVICES": "0,1"}
    dumps = Dumps(tmp_path, SETUPS["null"], "whole", "two_devices", env=env)
    test_a_training_loop_has_pytorchs_peak_and_known_categories(dumps, "whole")
    memory = dumps["two_devices"].json()["memory"]
    assert (memory["device"], memory["peak_bytes"]) == (1, dumps.figures["two_devices"]["peak"])


def test_running_out_is_reported_with_its_line(dumps):
    message = notices(dumps["runs_out"].json())["out-of-memory"]
    assert f"for 4 TB at snapshots.py:{line_of(PROGRAM, '# too much')}," in message


def test_a_leak_is_found(dumps):
    (finding,) = findings_of(dumps["leaks"].json(), "memory-growth")
    assert finding["line"] == line_of(PROGRAM, "# the leak")
    assert finding["category"] == "UNKNOWN" and "keeps this tensor" in finding["fix"]


def test_the_report_shows_nothing_that_a_snapshot_lacks(dumps, tmp_path):
    text, report = dumps["whole"].text(), dumps["whole"].json()
    assert "5 steps (2 warm-up, 3 steady), 1 rank, from a memory snapshot" in text
    assert "but memory-growth, which needs 10 optimizer steps" in text and "syncs" not in text
    assert report["device"] == "unknown" and report["per_step"]["syncs"] is None
    assert "\n1 rank, from a memory snapshot\n" in dumps["off"].text()
    with open_tab() as tab:
        for case in "whole", "off":
            path = tmp_path / f"{case}.html"
            stalltrace("report", dumps[case].directory, "--format=html", "-o", path)
            with tab.showing(path) as page:
                expect(page.locator("#figures + section")).to_have_id("memory")
                expect(page.locator("#memory")).to_contain_text("Peak: ")
                for absent in "Syncs", "Blocked", "No steps", "Nothing was found", "NaN", "null":
                    expect(page.locator("main")).not_to_contain_text(absent)


def test_the_gate_judges_the_peak_and_nothing_else(dumps):
    whole, peak = dumps["whole"], dumps.figures["whole"]["peak"]
    assert whole.gate()["verdict"] == "inconclusive"
    assert whole.gate(config=f"budget peak_bytes {peak}")["verdict"] == "pass"
    assert changes(whole.gate(config=f"budget peak_bytes {peak - 1}")) == ["peak_bytes"]
    for budget in "syncs", "sync-d2h-copy", "memory-growth":
        assert "missing-count" in notices(whole.gate(config=f"budget {budget} 0"))
    baseline = whole.baseline()
    assert dumps["python"].gate(baseline)["verdict"] == "pass"
    assert changes(dumps["leaks"].gate(baseline)) == ["peak_bytes"]
    # Five steps are too few to show a leak, so it must not count as fixed.
    assert changes(whole.gate(dumps["leaks"].baseline()), "improved") == []


# The rest need no PyTorch.


def entry(action, megabytes, size, **more):
    return {"action": action, "addr": int(megabytes * MEGABYTE), "size": size, **more}


def freed(megabytes, size):
    return [entry(action, megabytes, size) for action in ("free_requested", "free_completed")]


def snapshot(entries, blocks=(("inactive", 20),)):
    """One segment, from 100 MB to 120 MB."""
    blocks = [{"state": state, "size": int(size * MEGABYTE)} for state, size in blocks]
    segment = {"address": 100 * MEGABYTE, "total_size": 20 * MEGABYTE, "blocks": blocks}
    return {"segments": [segment], "device_traces": [entries]}


def dump(path, data):
    path.write_bytes(data if isinstance(data, bytes) else pickle.dumps(data))
    return path


def report_of(folder, data):
    return imported(folder, dump(folder / "made.pickle", data)).json()


def test_an_earlier_block_is_unsure_until_its_neighbour_shows_its_end(tmp_path):
    small = 2 * MEGABYTE
    unsure = report_of(tmp_path, snapshot(freed(100, small)))
    assert unsure["memory"]["peak_bytes"] == small
    assert "by 1 MB in all" in notices(unsure)["block-sizes"]
    entries = [entry("alloc", 102.5, small), *freed(102.5, small), *freed(100, small)]
    sure = report_of(tmp_path, snapshot(entries))
    assert sure["memory"]["peak_bytes"] == 4.5 * MEGABYTE and "block-sizes" not in notices(sure)


def test_a_block_that_was_cut_by_other_rules_is_reported(tmp_path):
    entries = [entry("segment_alloc", 100, 20 * MEGABYTE), entry("alloc", 100, 2 * MEGABYTE)]
    data = snapshot(entries, [("active_allocated", 20)])
    data["segments"][0]["blocks"][0]["requested_size"] = 2 * MEGABYTE
    report = report_of(tmp_path, data)
    assert report["memory"]["peak_bytes"] == 20 * MEGABYTE
    assert "not cut as" in notices(report)["block-sizes"]


@pytest.mark.parametrize("kept", ["free_requested", "free_completed"])
def test_one_kind_of_free_is_enough(tmp_path, kept):
    entries = [entry(action, 100, 512) for action in ["alloc", kept] * 3]
    report = report_of(tmp_path, snapshot(entries))
    assert report["memory"]["peak_bytes"] == 512 and "no-history" not in notices(report)


@pytest.mark.parametrize("kept", ["alloc", "free_completed"])
def test_a_history_that_does_not_add_up_is_set_aside(tmp_path, kept):
    blocks = [("inactive", 17), ("active_allocated", 3)]
    report = report_of(tmp_path, snapshot([entry(kept, 100, 512) for _ in range(3)], blocks))
    assert report["memory"]["peak_bytes"] == 3 * MEGABYTE
    assert "skip_actions" in notices(report)["no-history"]


def test_a_block_that_came_while_the_snapshot_was_taken_is_not_an_earlier_one(tmp_path):
    entries = [entry("alloc", 100, 2 * MEGABYTE), *freed(100, 2 * MEGABYTE)]
    report = report_of(tmp_path, snapshot(entries, [("active_allocated", 3), ("inactive", 17)]))
    assert report["memory"]["peak_bytes"] == 2 * MEGABYTE


def holding(megabytes):
    size = megabytes * MEGABYTE
    return snapshot([entry("alloc", 100, size), *freed(100, size)])


def test_the_fullest_device_is_reported(tmp_path):
    data, second = holding(3), holding(5)
    data["segments"].append(second["segments"][0] | {"device": 2})
    data["device_traces"] += [[], *second["device_traces"]]
    memory = report_of(tmp_path, data)["memory"]
    assert (memory["device"], memory["peak_bytes"]) == (2, 5 * MEGABYTE)


def test_ranks_come_from_the_names_of_files(tmp_path):
    (tmp_path / "in").mkdir()
    dump(tmp_path / "in" / "rank0_step7.pickle", holding(2))
    dump(tmp_path / "in" / "memory_12.pkl.gz", gzip.compress(pickle.dumps(holding(5))))
    dump(tmp_path / "in" / "rank_3.pickle", holding(3))
    job = imported(tmp_path, tmp_path / "in")
    assert job.json()["ranks"] == 3
    assert "5 MB (20 MB reserved), on rank 12" in job.text()


def test_a_step_in_a_name_is_no_rank(tmp_path):
    paths = [dump(tmp_path / f"snapshot_step{step}.pickle", holding(2)) for step in (100, 200)]
    assert "rank" in stalltrace("import", *paths, "-o", tmp_path / "out", status=2).stderr


def test_peaks_are_compared_with_no_steps(tmp_path):
    before = imported(tmp_path / "a", dump(tmp_path / "a.pickle", holding(2)))
    after = imported(tmp_path / "b", dump(tmp_path / "b.pickle", holding(3)))
    assert before.gate(before.baseline())["verdict"] == "pass"
    assert changes(after.gate(before.baseline())) == ["peak_bytes"]
    result = stalltrace("diff", before.directory, after.directory, status=None)
    assert "2 MB" in result.stdout and "3 MB" in result.stdout


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return content.getvalue()


def containing_itself():
    data = {"segments": [], "device_traces": []}
    data["device_traces"].append(data["device_traces"])
    return data


REFUSED = [
    (zipped(), "a zip archive, such as torch.save writes"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "is a checkpoint from torch.save"),
    ({"epoch": 1, "model": {}}, "holds a dict with 'epoch', 'model', and no list of 'segments'"),
    (pickle.dumps({"segments": []}, 0), "a pickle of protocol 0"),
    (pickle.dumps({"segments": []}, 1), "a pickle of protocol 1"),
    ([1, 2], "is not a PyTorch memory snapshot: its pickle holds a list"),
    (json.JSONDecoder, "would import json.decoder.JSONDecoder"),
    (pickle.dumps(holding(2))[:-30], "is truncated"),
    (snapshot([]), "with no allocated memory"),
    (snapshot([entry("alloc", 100, -1)]), "an entry has no valid 'size'"),
    (snapshot([], [("inactive", 21)]), "a block has no valid 'size'"),
    ({"segments": [{"device": 255}]}, "has device 255, and the limit is 254"),
    (containing_itself(), "an entry has no valid 'action'"),
    ({"segments": [], "device_traces": [freed(1, 1) * 5000] * 200}, "repeat the same entries"),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_other_files_are_refused_with_the_cause(tmp_path, data, cause):
    result = stalltrace("import", "-o", tmp_path / "out", dump(tmp_path / "x", data), status=2)
    assert cause in result.stderr and not (tmp_path / "out").exists()


def test_frames_that_share_a_long_name_are_bounded(tmp_path):
    name, data = "f" * 5000, holding(2)
    frames = [{"filename": name, "name": name, "line": line} for line in range(9000)]
    data["device_traces"][0][0]["frames"] = frames
    result = stalltrace("import", "-o", tmp_path / "out", dump(tmp_path / "x", data), status=2)
    assert "limit of 64 MB for the names of its frames" in result.stderr
