// The GPU's busy and idle time: along a step, and by category.

const BLOCKED = "var(--text)";
const percentText = (value) => `${countText(value)}%`;

// Round times along a track, in a unit that gives several.
function timeTicks(length) {
  const unit = 1000 ** Math.max(0, Math.floor(Math.log10(length / 5) / 3));
  return roundNumbers(0, length / unit).map((n) => ({
    at: (n * unit) / length,
    text: n ? timeText(n * unit) : "0",
  }));
}

// A bin is [blocked, [category, busy, ...]], in thousandths of its time.
function gpuTrack(run, { device, bin_ns: width, bins }) {
  const bars = bins.map(([blocked, pairs], i) => {
    const shares = pairs.map((value, at) => (at % 2 ? value / 10 : value));
    const parts = categoryParts(run, shares, 0);
    const host = blocked > 0 ? `, host blocked ${percentText(blocked / 10)}` : "";
    const total = Math.min(100, sum(parts.map((part) => part.value)));
    return { label: `At ${timeText(i * width)}${host}, busy`, total, parts };
  });
  const title = `The share of the time that GPU ${device} is busy`;
  const ticks = timeTicks(width * bins.length).filter((tick) => tick.at < 0.97);
  const chart = barChart({
    title,
    bars,
    most: 100,
    text: percentText,
    ticks,
    first: 0,
    isSolid: true,
  });
  const waits = bins.map(([blocked]) => ({
    total: blocked,
    parts: [{ colour: BLOCKED, value: blocked }],
  }));
  chart.prepend(el("div.waits", el("span", "blocked"), barShapes(waits, 1000, 0)));
  return el("div", run.gpu_times.devices.length > 1 && hint(`GPU ${device}`), chart);
}

function gpuTracks(run) {
  const steps = [...new Set(run.gpu_tracks.map((track) => track.step))];
  const charts = el("div.column");
  const show = (step) =>
    fill(
      charts,
      run.gpu_tracks.filter((track) => track.step === step).map((track) => gpuTrack(run, track)),
    );
  if (steps.length < 2) return show(steps[0]);
  const label = (step) => (step ? `Step ${countText(step)}` : "All watched steps");
  const choices = steps.map((key) => ({ key, label: label(key) }));
  return [switcher("Time shown", choices, steps[0], show), charts];
}

function gpuTable(run) {
  const { devices, watched_steps: steps } = run.gpu_times;
  const { categories, device } = devices[0];
  const rows = Object.entries(categories)
    .map(([name, times]) => ({ name, ...times }))
    .filter((row) => row.busy_ms + row.starved_ms > 0);
  const heading = `GPU ${device}, ${steps ? "per step" : "in the watched time"}`;
  const columns = [
    [heading, "text", (row) => categoryName(run, row.name)],
    figures("Busy", "busy_ms", millisecondsText),
    figures("Idle before it", "starved_ms", millisecondsText),
  ];
  return table(columns, rows);
}

function gpuSection({ runs }) {
  if (!runs.some((run) => run.gpu_times)) return null;
  return eachRun("column", runs, (run) => {
    if (!run.gpu_times) return el("p.dim", "It has no GPU times.");
    return [
      el(
        "div",
        run.gpu_summary.map((line) => el("p", line)),
      ),
      gpuTracks(run),
      hint("Blank has no record. The strip above a chart is dark while the host waits for the GPU."),
      gpuTable(run),
    ];
  });
}
