// Device memory: by category through the fullest step, over all steps, and by line.

function whenText(run, step) {
  if (step <= run.series.steps) return `in step ${countText(step)}`;
  return run.series.steps ? "after the last step" : "in the run";
}

function peakLine(run) {
  const { peak_bytes, peak_step, reserved_bytes, device, rank } = run.memory;
  return el(
    "p",
    el("b", `Peak: ${bytesText(peak_bytes)}`),
    ` ${whenText(run, peak_step)}`,
    device > 0 && `, on cuda:${device}`,
    run.ranks > 1 && rank != null && `, on rank ${rank}`,
    reserved_bytes && el("span.dim", ` · ${bytesText(reserved_bytes)} reserved`),
  );
}

function memoryCurve(run, most) {
  const { moments, allocations } = run.memory_curve;
  const { breakdown, peak_bytes } = run.memory;
  if (moments.length === 0) return null;
  const rest = isSnapshot(run) ? "with no stack" : "from unexamined steps";
  const bars = moments.map(([total, pairs, frame]) => ({
    label: frame < 0 ? "Live" : `At ${fileText(frameAt(run, frame)).split("/").at(-1)}`,
    total,
    parts: categoryParts(run, pairs, total, rest).sort(longestLivedFirst),
  }));
  const first = highestBar(bars);
  const isPeak = breakdown.bytes >= peak_bytes;
  const text = `${isPeak ? "peak " : ""}${bytesText(breakdown.bytes)}`;
  const mark = { at: (first + 0.5) / bars.length, value: breakdown.bytes, text };
  const ticks = roundNumbers(1, allocations).map((n) => ({
    at: (n - 0.5) / allocations,
    text: countText(n),
  }));
  const title = `By category, at each allocation ${whenText(run, breakdown.step)}`;
  return el(
    "div",
    hint(title, !isPeak && ". The peak's step was not examined: run --detail all does that, up to --max-size."),
    barChart({ title, bars, most, text: bytesText, ticks, first, mark, isSolid: true }),
  );
}

// What stays goes at the bottom, so that it is a level floor under what comes and goes.
function longestLivedFirst(a, b) {
  const order = ({ name }) => ["FORWARD", "BACKWARD"].indexOf(name);
  return order(a) - order(b);
}

function memoryOverSteps(run, most) {
  const { peak_bytes: peaks, live_bytes: live } = run.series.bars;
  if (peaks.length === 0) return null;
  const bars = peaks.map(([step, rank, kind, total], i) => ({
    label: stepLabel(run, step, rank, kind),
    total,
    parts: [
      { name: "live at its end", colour: "var(--category-6)", value: live[i][3] },
      { name: "freed by then", colour: REST, value: Math.max(0, total - live[i][3]) },
    ],
  }));
  const axis = stepAxis(run);
  const { peak_bytes: value, peak_step: step } = run.memory;
  const mark = { at: axis.at(step), value, text: `peak ${bytesText(value)}` };
  const title = "The most in each step";
  return el(
    "div",
    hint(title),
    barChart({ title, bars, most, text: bytesText, first: highestBar(bars), mark, ...axis }),
  );
}

function memorySites(run) {
  const { sites, sites_omitted } = run.memory.breakdown;
  const columns = [
    figures("At the fullest", "bytes", bytesText),
    figures("Blocks", "blocks"),
    ["Category", "text", (site) => categoryName(run, site.category)],
    ["Operation", "text", (site) => site.operation.split(".").at(-1)],
    ["Allocated at", "wide", place],
  ];
  return [sites.length > 0 && table(columns, sites, 6), omitted(sites_omitted, "line")];
}

function memorySection(page) {
  const runs = page.runs.filter((run) => run.memory);
  if (runs.length === 0) return null;
  const most = 1.08 * largest(runs.map((run) => run.memory.peak_bytes));
  return eachRun("column", page.runs, (run) => {
    if (!run.memory) return el("p.dim", "It used no device memory.");
    return [
      peakLine(run),
      el("div.sides", memoryCurve(run, most), memoryOverSteps(run, most)),
      run === page.now ? memorySites(run) : folded("By line", () => memorySites(run)),
    ];
  });
}
