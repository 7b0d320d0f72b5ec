"""The HTML report, in a real browser."""

import functools
import json
import re
import runpy
import shutil
import sys

import pytest

from browser import expect, open_tab
from harness import PROGRAMS, ROOT, SETUPS, ZEROS, Recording, line_of, record, stalltrace
from mock_runtime import mock_runtime
from timed_trace import timed_job

GATED = PROGRAMS / "gate/gated.py"
MEGABYTE = 1_000_000


@pytest.fixture(scope="module")
def tab():
    with open_tab() as tab:
        yield tab


def loop(folder, *plan, **keywords):
    return record(folder, sys.executable, GATED, *plan, **keywords)


def job_of(folder, recordings):
    """A job whose ranks are copies of these recordings, each of one process."""
    bench, job = runpy.run_path(ROOT / "scripts" / "bench" / "ranks"), folder / "job"
    job.mkdir()
    shutil.copy(recordings[0].directory / "names.json", job)
    split = functools.cache(lambda d: bench["split_records"](next(d.glob("*.trace")).read_bytes()))
    for rank, recording in enumerate(recordings):
        parts = list(split(recording.directory))
        parts[1::2] = [bench["rewrite"](part, rank, len(recordings)) for part in parts[1::2]]
        (job / f"{rank}.trace").write_bytes(b"".join(parts))
    return Recording(job, None)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return loop(tmp_path_factory.mktemp("old"), "reads=2", "uploads=1")


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return loop(tmp_path_factory.mktemp("new"), "uploads=3", "more_reads=1", "pageable=2")


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    env = {"LD_PRELOAD": mock_runtime(folder, 13)}
    return loop(folder, "uploads=3", null_device=False, env=env)


@pytest.fixture(scope="module")
def ddp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ddp")
    command = [PROGRAMS / "rules/ranks.py", "accumulates", folder / "store"]
    env = ZEROS | {"RANK": 0, "WORLD_SIZE": 1}
    return job_of(folder, [SETUPS["null"].record(folder, *command, env=env)] * 2)


@pytest.fixture
def write(tmp_path):
    def write(*command, status=0):
        path = tmp_path / "page.html"
        stalltrace(*command, "--format=html", "-o", path, status=status)
        return path

    return write


def data_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text())[1])


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def rows(page, section):
    script = "all => all.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.eval_on_selector_all(f"#{section} tbody tr", script)


def press(page, section, name):
    page.locator(f"#{section}").get_by_role("button", name=name, exact=True).click()


def boxes(page, selector=""):
    """The flame graph's boxes, as "FUNCTION: AMOUNT"."""
    script = "all => all.map(box => box.getAttribute('aria-label'))"
    return page.eval_on_selector_all(f".flame button{selector}", script)


def box(page, function):
    return page.locator(f'.flame button[aria-label^="{function}: "]').first


def count(text):
    return 0 if text == "\N{EN DASH}" else float(text.replace(",", ""))


def test_a_finding_has_its_line_its_fix_and_its_stack(tab, write, new):
    finding = new.json()["findings"][0]
    with tab.showing(write("report", new.directory)) as page:
        assert page.inner_text("h1").split() == new.text().splitlines()[0].split()
        assert sections(page) == ["findings", "figures", "host", "flame", "steps", "memory"]
        card = page.locator("article").first
        assert f"gated.py:{line_of(GATED, '# the upload')} in clip" in card.inner_text()
        for text in "3 per step, 4 B each", finding["source"], finding["message"], finding["fix"]:
            assert text in card.inner_text()
        card.locator("summary").click()
        expect(card.locator("li").first).to_contain_text("cudaMemcpy")
        folded = card.locator("li").count()
        card.get_by_role("checkbox").uncheck()
        assert folded < card.locator("li").count() == len(finding["stack"])


def test_the_policy_stops_requests_and_other_scripts(tab, write, new, tmp_path):
    path = write("report", new.directory)
    (tmp_path / "other.css").write_text("body { display: none }")
    extra = '<link rel="stylesheet" href="other.css"><script>window.ran = true</script></body>'
    path.write_text(path.read_text().replace("</body>", extra))
    tab.faults.clear()
    tab.page.goto(path.as_uri())
    assert tab.page.is_visible("h1") and tab.page.evaluate("window.ran") is None
    assert sum("Content Security Policy" in fault for fault in tab.faults) == 2


def test_the_flame_graph_switches_searches_and_zooms(tab, write, new):
    with tab.showing(write("report", new.directory)) as page:
        assert {"all: 4", "clip: 3", "log: 1"} <= set(boxes(page))
        whole = box(page, "all").bounding_box()["width"]
        assert box(page, "log").bounding_box()["width"] == pytest.approx(whole / 4, abs=1)

        page.get_by_role("searchbox").fill("CLIP")
        assert page.inner_text("#flame [role=status]") == "Matched: 3 (75%)"
        assert "clip: 3" in boxes(page, ".matched") and "log: 1" in boxes(page, ".unmatched")
        press(page, "flame", "Bytes copied")
        assert {"all: 24 B", "clip: 12 B", "forward: 8 B", "log: 4 B"} <= set(boxes(page))
        assert page.inner_text("#flame [role=status]") == "Matched: 12 B (50%)"
        page.get_by_role("searchbox").fill("(.*")
        assert page.inner_text("#flame [role=status]") == "No match"

        box(page, "log").click()
        assert box(page, "log").bounding_box()["width"] == whole and "clip: 12 B" not in boxes(page)
        assert "# another read" in page.inner_text(".frame-detail")
        press(page, "flame", "Reset zoom")
        folded = boxes(page)
        page.get_by_label("Fold plumbing").uncheck()
        assert "clip: 12 B" in folded and set(folded) < set(boxes(page))


def test_the_keyboard_reaches_boxes_and_bars(tab, write, new):
    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.getAttribute('aria-label')")

    with tab.showing(write("report", new.directory), "?weight=copied_bytes") as page:
        page.get_by_label("Fold plumbing").focus()
        assert after("Tab") == "all: 24 B"
        assert after(*["ArrowDown"] * 3) == "clip: 12 B"
        assert after("ArrowRight", "Enter") == "log: 4 B" and "clip: 12 B" not in boxes(page)
        assert after("Escape") == "all: 24 B" and "clip: 12 B" in boxes(page)
        page.focus("#steps .plot")
        after("Home")
        assert page.inner_text("#steps .readout b") == "Step 1 (warm-up): 4"
        after("End", "ArrowLeft")
        assert page.inner_text("#steps .readout b") == "Step 29: 4"


def test_the_null_device_shows_only_the_hosts_own_time(tab, write, new):
    path = write("report", new.directory)
    with tab.showing(path, "?weight=blocked_ns") as page:
        assert page.locator("button:disabled", has_text="Blocked time").count() == 2
        assert "Blocked time needs a GPU" in page.inner_text("#flame")
        assert "without the null device's work" in page.inner_text("#host")
        for text in page.locator("header, section:not(#host)").all_inner_texts():
            assert not re.search(r"\d (ns|µs|ms|s)\b|Step time", text)
    data = data_of(path)
    assert {row[3 + data["weights"].index("blocked_ns")] for row in data["now"]["flame"]} == {0}
    assert not {"blocked_ns", "step_ns"} & {*data["now"]["series"]["bars"], *data["now"]["by_rank"]}


def test_a_gpu_shows_blocked_time(tab, write, gpu):
    report = gpu.json()
    assert report["device"] == "gpu"
    with tab.showing(write("report", gpu.directory)) as page:
        assert page.locator("[aria-pressed=true]").all_inner_texts() == ["Blocked time"] * 2
        _, amount, unit = boxes(page)[0].split()
        milliseconds = float(amount) * {"ns": 1e-6, "µs": 1e-3, "ms": 1}[unit]
        assert milliseconds == pytest.approx(report["findings"][0]["blocked_ms"], rel=0.05)
        press(page, "steps", "Step time")
        assert re.fullmatch(r"Step \d+: [\d.]+ .?s", page.inner_text("#steps .readout b"))


def test_a_pytorch_job_has_the_json_reports_numbers(tab, write, ddp):
    report, path = ddp.json(), write("report", ddp.directory)
    per_step = report["per_step"]
    with tab.showing(path) as page:
        assert sections(page)[-4:] == ["memory", "hooks", "collectives", "ranks"]
        press(page, "flame", "Launches")
        categories = {n: c["launches"] for n, c in report["categories"].items() if c["launches"]}
        assert boxes(page)[0] == f"all: {per_step['launches']}" and len(categories) > 2
        assert {f"{name}: {launches}" for name, launches in categories.items()} <= set(boxes(page))
        column = page.locator("#steps th").all_inner_texts().index("Launches")
        shown = {row[0]: count(row[column]) for row in rows(page, "steps") if count(row[column])}
        assert shown == categories | {"All": per_step["launches"]}
        assert report["hooks"] and report["collectives"]
        hooks = [(hook["kind"], hook["invocations"]) for hook in report["hooks"]]
        assert [(row[1], count(row[2])) for row in rows(page, "hooks")] == hooks
        calls = [(row["operation"], row["calls"]) for row in report["collectives"]]
        assert [(row[0], count(row[2])) for row in rows(page, "collectives")] == calls
        ranks = [[f"rank {rank}", "11", str(per_step["launches"])] for rank in (0, 1)]
        assert [[*row[:2], row[3]] for row in rows(page, "ranks")] == ranks
        peak = re.search(r"Peak device memory: (\S+ \S+)", ddp.text())[1]
        assert page.locator(".mark").all_inner_texts() == [f"peak {peak}"] * 2

    run, memory = data_of(path)["now"], report["memory"]
    total, parts, _ = max(run["memory_curve"]["moments"], key=lambda moment: moment[0])
    at_peak = {run["category_names"][c]: n for c, n in zip(parts[::2], parts[1::2], strict=True)}
    assert at_peak == {name: n for name, n in memory["breakdown"]["categories"].items() if n}
    assert total == memory["peak_bytes"] == max(b[3] for b in run["series"]["bars"]["peak_bytes"])
    assert str(ROOT) not in json.dumps(run)


def test_it_fits_a_phone_and_follows_the_colour_scheme(tab, write, ddp):
    path, backgrounds = write("diff", ddp.directory, ddp.directory), []
    for scheme in "light", "dark":
        with tab.showing(path, width=360, scheme=scheme) as page:
            assert "Nothing changed." in page.inner_text("#changes")
            assert page.locator("#ranks h3").all_inner_texts() == ["Before", "Now"] * 2
            colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
            backgrounds.append(int(re.search(r"\d+", colour)[0]))
    assert backgrounds[0] > 200 and backgrounds[1] < 50


def test_a_diff_of_recordings(tab, write, old, new):
    sides = old.directory, new.directory
    changes = json.loads(stalltrace("diff", *sides, "--format=json").stdout)["gate"]["changes"]
    figures = [change for change in changes if change["subject"] == "figure"]
    with tab.showing(write("diff", *sides)) as page:
        for change in changes:
            assert change in figures or change["summary"] in page.inner_text("#changes")
        shown = [
            (r[1], count(r[2].split()[0]), count(r[3].split()[0])) for r in rows(page, "changes")
        ]
        assert shown == [(figure["name"], figure["before"], figure["after"]) for figure in figures]
        assert {"all: 3 → 4 (+1)", "clip: 1 → 3 (+2)", "log: 2 → 1 (\N{MINUS SIGN}1)"} <= set(
            boxes(page)
        )
        for function, is_warm in ("clip", True), ("log", False):
            colour = box(page, function).evaluate("box => getComputedStyle(box).backgroundColor")
            red, _, blue = map(float, re.findall(r"[\d.]+", colour))
            assert (red > blue) == is_warm
        press(page, "flame", "Before")
        assert {"all: 3", "clip: 1", "log: 2"} <= set(boxes(page))
        assert page.locator("#steps .readout b").all_inner_texts() == ["Step 3: 3", "Step 3: 4"]


def test_a_baseline_file_on_either_side(tab, write, old, new, tmp_path):
    baseline, config = tmp_path / "baseline", tmp_path / "config"
    stalltrace("baseline", old.directory, "-o", baseline)
    config.write_text("budget syncs 2\n")
    path = write("check", new.directory, "--baseline", baseline, "--config", config, status=1)
    with tab.showing(path) as page:
        assert "a baseline file" in page.inner_text("header")
        assert "over budget" in page.inner_text("#changes")
        assert page.inner_text("#changes > pre").startswith("stalltrace baseline")
        assert boxes(page)[0] == "all: 4" and "has no stacks" in page.inner_text("#flame")
    with tab.showing(write("diff", new.directory, baseline)) as page:
        assert sections(page) == ["changes"]
        assert ["not gated", "h2d_copies", "5", "1"] in [row[:4] for row in rows(page, "changes")]


def test_runs_that_cannot_be_compared(tab, write, new, gpu):
    with tab.showing(write("diff", gpu.directory, new.directory, status=None)) as page:
        assert "not compared with" in page.inner_text("h1") and page.is_visible(".notice.warn")
        assert boxes(page)[0] == "all: 4" and page.locator("h3").count() == 0


def test_empty_sections_say_so_or_vanish(tab, write, tmp_path):
    with tab.showing(write("report", loop(tmp_path / "idle", "steps=0").directory)) as page:
        assert page.inner_text("h1").startswith("INCONCLUSIVE") and page.is_visible(".notice")
        assert sections(page) == ["findings", "figures", "steps", "memory"]
        assert page.inner_text("#findings p") == "Nothing was found."
        assert page.inner_text("#steps p") == "No steps were found."
    with tab.showing(write("report", loop(tmp_path, "steps=1", "uploads=5").directory)) as page:
        assert boxes(page)[0] == "all: 5" and "the whole run" in page.inner_text("#flame")


def spelled(name):
    """A name's printable parts, between which the page spells out the other characters."""
    return "".join(re.escape(c) if c.isprintable() else r"(\\[xu][{}\da-f]+)+" for c in name)


def test_hostile_names_stay_text(tab, write, tmp_path):
    hostile = PROGRAMS / "reports/hostile_names.py"
    folder = tmp_path / "<b>@DATA@ @SCRIPT@ <!--<script>"
    before = record(tmp_path, sys.executable, hostile, tmp_path, "clean").directory
    now = record(folder, sys.executable, hostile, tmp_path).directory
    for command in ["report", now], ["diff", before, now]:
        path = write(*command)
        with tab.showing(path) as page:
            page.eval_on_selector_all("details", "all => all.forEach(d => d.open = true)")
            expect(page.locator(".stack").first).to_be_visible()
            assert page.locator("script, img, a:not([href^='#'])").count() == 2
            assert folder.name in page.inner_text("header")
            text, labels = page.text_content("main"), "\n".join(boxes(page))
            assert all(c.isprintable() for c in text)
            for name in runpy.run_path(hostile)["NAMES"]:
                assert re.search(spelled(name), text) and re.search(spelled(name), labels)


def test_ten_thousand_steps_are_small_and_keep_their_spike(tab, write, tmp_path):
    recording = loop(tmp_path, "steps=10000", "uploads=1", "reads=50/7777")
    path = write("report", recording.directory)
    assert path.stat().st_size < MEGABYTE / 2
    with tab.showing(path) as page:
        assert page.inner_text("#steps .readout b") == "Step 7,777: 51"
        assert "the highest of up to 64 steps" in page.inner_text("#steps")


def test_too_many_sites_are_cut_to_size_and_still_add_up(tab, write, tmp_path):
    program, sites = tmp_path / "many.py", 1200
    upload = "    cuda.cudaMemcpy(device, host, 4, UPLOAD)\n"
    names = [f"site_{number}_{'x' * 900}" for number in range(sites)]
    lines = [GATED.read_text().partition("def times")[0], *(f"def {n}():\n{upload}" for n in names)]
    lines += ["for _ in range(4):", *(f"    {n}()" for n in names), "    process.stalltrace_step()"]
    program.write_text("\n".join(lines))
    directory = record(tmp_path, sys.executable, program).directory
    path = write("report", directory)
    assert path.stat().st_size < 1.5 * MEGABYTE
    with tab.showing(path) as page:
        assert boxes(page)[0] == "all: 1,200" and box(page, "(smaller stacks)").is_visible()
        left_out = count(re.search(r"(\S+) more findings", page.inner_text("#findings"))[1])
        assert len(data_of(path)["now"]["findings"]) + left_out == sites


def test_one_odd_rank_among_1024(tab, write, tmp_path):
    usual, odd = (loop(tmp_path / n, "steps=12", f"uploads={n}") for n in "14")
    job = job_of(tmp_path, [odd if rank == 777 else usual for rank in range(1024)])
    path = write("report", job.directory)
    assert path.stat().st_size < MEGABYTE / 2
    with tab.showing(path) as page:
        expected = [["rank 777", "10", "4"], ["ranks 0-776, 778-1023", "10", "1"]]
        assert [row[:3] for row in rows(page, "ranks")] == expected
        assert page.inner_text("#ranks .readout b") == "On rank 777: 4"
        assert page.inner_text("#steps .readout b") == "Step 3 of rank 777: 4"


def test_counted_calls(tab, write, tmp_path):
    recording = loop(tmp_path, "calls=7", options=["--count", "helper"])
    with tab.showing(write("report", recording.directory)) as page:
        assert [(row[0], row[1], row[3]) for row in rows(page, "calls")] == [("helper", "7", "210")]


def test_a_rank_that_ended_early(tab, write, ddp, tmp_path):
    job = Recording(shutil.copytree(ddp.directory, tmp_path / "job"), None)
    trace = job.directory / "1.trace"
    trace.write_bytes(trace.read_bytes()[:-2000])
    report = job.json()
    with tab.showing(write("report", job.directory)) as page:
        assert report["notices"][0]["message"] in page.inner_text("header")
        expected = [["0", "well", "all-reduce"], ["1", "early", "all-reduce"]]
        assert sorted(row[:3] for row in rows(page, "endings")) == expected


def test_the_gpu_track_shows_when_it_idles_and_does_not_grow_with_kernels(tab, write, tmp_path):
    few = write("report", timed_job(tmp_path / "few", 2, devices=2).directory).stat().st_size
    path = write("report", timed_job(tmp_path / "many", 2, devices=2, pieces=2000).directory)
    assert path.stat().st_size < few + 100
    with tab.showing(path, width=400) as page:
        plot, readout = page.locator("#gpu .plot").first, page.locator("#gpu .readout").first
        expect(readout).to_contain_text("At 0 ns, host blocked 100%, busy: 100%")
        plot.hover(position={"x": 0.7 * plot.bounding_box()["width"], "y": 50})
        expect(readout).to_have_text(re.compile(r"At [67]\.\d ms, busy: 0%"))
        press(page, "gpu", "All watched steps")
        assert page.locator("#gpu .plot").count() == 2
        assert rows(page, "gpu")[0] == ["NET", "1 ms", "2 ms"]
        assert "a fix gains up to 2 ms per step (20%)" in page.inner_text("#findings")
