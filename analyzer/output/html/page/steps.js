// Steps over time, and the usual step by category.

const STEP_KINDS = { steady: "", "warm-up": " (warm-up)", merged: " (an update was skipped)" };

function stepLabel(run, step, rank, kind) {
  const where = run.ranks > 1 && rank >= 0 ? ` of rank ${rank}` : "";
  return `Step ${countText(step)}${where}${STEP_KINDS[kind]}`;
}

// What charts along a run's steps share. `at` gives the middle of a step.
function stepAxis(run, { steps, steps_per_bar: width } = run.series) {
  const span = Math.ceil(steps / width) * width;
  const at = (step) => Math.min((step - 0.5) / span, 1);
  return {
    at,
    ticks: roundNumbers(1, steps).map((step) => ({ at: at(step), text: countText(step) })),
    band: run.warmup_steps > 0 && { to: run.warmup_steps / span, text: "warm-up" },
  };
}

function stepBars(run, key) {
  const hasCategories = key !== "step_ns" && key !== "host_allocs";
  return run.series.bars[key].map(([step, rank, kind, total, pairs]) => ({
    label: stepLabel(run, step, rank, kind),
    isSteady: kind === "steady",
    total,
    parts: hasCategories
      ? categoryParts(run, pairs, total, "no category")
      : [{ colour: "var(--category-0)", value: total }],
  }));
}

// Setting up can cost a thousand steady steps, so it does not set the scale.
function steadyScale(bars) {
  const highest = (some) => largest(some.map((bar) => bar.total));
  const steady = highest(bars.filter((bar) => bar.isSteady));
  return steady ? Math.min(highest(bars), 1.5 * steady) : highest(bars);
}

const highestSteady = (bars) => highestBar(bars.map((bar) => (bar.isSteady ? bar : { total: -1 })));

function stepCharts(runs, key) {
  const most = steadyScale(runs.flatMap((run) => stepBars(run, key)));
  return eachRun("sides", runs, (run) => {
    const bars = stepBars(run, key);
    if (bars.length === 0) return el("p.dim", "It has no steps.");
    const first = highestSteady(bars);
    const { label, text } = MEASURES[key];
    return barChart({ title: `${label} in each step`, bars, most, text, first, ...stepAxis(run) });
  });
}

const CATEGORY_COLUMNS = [
  ["Syncs", "syncs", countText],
  ["Blocked", "blocked_ms", millisecondsText],
  ["Copies to GPU", "h2d_copies", countText],
  ["Copies from GPU", "d2h_copies", countText],
  ["Launches", "launches", countText],
  ["Tensors", "tensor_allocs", countText],
  ["Allocated", "tensor_bytes", bytesText],
  ["Collectives", "collectives", countText],
];

function categoryTable(runs) {
  const run = runs.at(-1);
  const values = (name, key) =>
    runs.map((each) => (name ? each.categories[name] : each.per_step)[key]);
  const cell = (name, key, text) => {
    const [before, now = before] = values(name, key);
    if (before == null || now == null || text(before) === text(now)) return figureText(now, text);
    return [
      el("span.dim", text(before), " → "),
      el(`span.toned.${now > before ? "bad" : "good"}`, text(now)),
    ];
  };
  const columns = CATEGORY_COLUMNS.filter(
    ([, key]) => (key === "syncs" && !isSnapshot(run)) || values(null, key).some(Boolean),
  );
  const names = run.category_names.filter((name) =>
    columns.some(([, key]) => values(name, key).some(Boolean)),
  );
  const view = table(
    [
      ["Median steady step", "text", (name) => (name ? categoryName(run, name) : "All")],
      ...columns.map(([heading, key, text]) => [
        heading,
        "number",
        (name) => cell(name, key, text),
      ]),
    ],
    [...names, null],
    Infinity,
  );
  view.querySelector("tbody").lastChild.classList.add("sum");
  return view;
}

function stepsNote(runs) {
  const width = largest(runs.map((run) => run.series.steps_per_bar));
  return [
    width > 1 && `Each bar is the highest of up to ${countText(width)} steps. `,
    runs.some((run) => run.ranks > 1) && "Each bar is from the rank where it is highest. ",
    "▲ marks a bar above the scale. Launches and allocations have categories only in examined steps.",
  ];
}

function stepsSection({ runs, weights }) {
  if (runs.every((run) => isSnapshot(run) && run.series.steps === 0)) return null;
  const hasAny = (key) =>
    runs.every((run) => run.series.bars[key]) &&
    runs.some((run) => run.series.bars[key].some((bar) => bar[3] > 0));
  if (runs.every((run) => run.series.steps === 0)) return el("p.dim", "No steps were found.");
  const { choices, first } = measureChoices([...weights, "step_ns"], runs, hasAny);
  const isSteady = (key) =>
    runs.some((run) => stepBars(run, key).some((bar) => bar.isSteady && bar.total));
  const charts = el("div");
  const usable = [first, ...choices.map(({ key }) => key)].filter((key) => key && hasAny(key));
  return [
    switcher("Counter", choices, usable.find(isSteady) ?? choices[0]?.key, (key) =>
      fill(charts, stepCharts(runs, key)),
    ),
    charts,
    hint(stepsNote(runs)),
    runs.every((run) => run.steady_steps > 0) && categoryTable(runs),
  ];
}
