// The training thread's time: by part along the steps, and as a heat map over ranks.

const HOST_COLOURS = {
  input: "var(--category-1)",
  gc: "var(--category-4)",
  compile: "var(--category-6)",
  gpu: "var(--category-3)",
  ranks: "var(--category-7)",
  blocked: "var(--category-2)",
  running: "var(--category-0)",
};

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const knowsPart = (run, { name }) => run.host[`${name}_ms`] != null;

// `times` are in microseconds, one for each part. Those that the source cannot know become "other".
// Running comes last in the data, and is drawn at the bottom.
function hostBar(run, label, times, isSteady) {
  const known = run.host_charts.parts
    .map((part, i) => ({ part, value: 1000 * times[i] }))
    .filter(({ part }) => knowsPart(run, part))
    .map(({ part, value }) => ({ name: part.label, colour: HOST_COLOURS[part.name], value }));
  const total = 1000 * sum(times);
  const other = { name: "other", colour: REST, value: total - sum(known.map((p) => p.value)) };
  const parts = [other, ...known.reverse()].filter((part) => part.value > 0);
  return { label, total, parts, isSteady };
}

function stepRangeText(index, width, steps) {
  const [first, last] = [index * width + 1, Math.min((index + 1) * width, steps)];
  return first < last
    ? `steps ${countText(first)} to ${countText(last)}`
    : `step ${countText(first)}`;
}

function hostBars(run, showsMeans) {
  const { bars, steps, steps_per_bar: width } = run.host_charts;
  return bars.map(([step, rank, kind, longest, mean], i) =>
    showsMeans && mean
      ? hostBar(run, `The steady mean of ${stepRangeText(i, width, steps)}`, mean, true)
      : hostBar(run, stepLabel(run, step, rank, kind), longest, kind === "steady"),
  );
}

function hostChart(runs) {
  const charts = el("div");
  const draw = (key) => {
    const barsOf = (run) => hostBars(run, key === "mean");
    const most = steadyScale(runs.flatMap(barsOf));
    const chart = (run) => {
      const bars = barsOf(run);
      const title = "The training thread's time in each step";
      const axis = stepAxis(run, run.host_charts);
      return barChart({ title, bars, most, text: timeText, first: highestSteady(bars), ...axis });
    };
    return fill(charts, eachRun("sides", runs, chart));
  };
  if (!runs.some((run) => run.host_charts.bars[0][4])) return draw("longest");
  const choices = [
    { key: "longest", label: "Longest step" },
    { key: "mean", label: "Mean" },
  ];
  return [switcher("Each bar shows", choices, "longest", draw), charts];
}

function hostNote(runs) {
  const width = largest(runs.map((run) => run.host_charts.steps_per_bar));
  return [
    width > 1 && `Each bar covers up to ${countText(width)} steps. `,
    runs.some((run) => run.host_charts.heat) &&
      "The longest step is shown on the rank that held the others up, and the mean is of all ranks. ",
    "▲ marks a bar above the scale.",
  ];
}

// Among many ranks, those that wait least are the ones to look at.
function hostRows({ by_rank: rows, ...headline }) {
  if (!rows) return [headline];
  const waiting = (row) => row.ranks_ms + row.gpu_ms;
  if (rows.length <= RANKS_LISTED_SINGLY) return rows;
  return [...rows].sort((a, b) => waiting(a) - waiting(b));
}

function hostTable(run) {
  const rows = hostRows(run.host);
  const name = ({ rank }) => (rank == null ? "Training thread" : `rank ${rank}`);
  const hasAny = (key) => rows.some((row) => row[key] > 0);
  const column = (label, key, colour) =>
    hasAny(key) && figures(named(colour, capitalised(label)), key, millisecondsText);
  const columns = [
    ["Mean steady step", "text", name],
    figures("All", "step_ms", millisecondsText),
    ...run.host_charts.parts.map((part) =>
      column(part.label, `${part.name}_ms`, HOST_COLOURS[part.name]),
    ),
    column("other", "other_ms", REST),
  ];
  return [
    table(columns.filter(Boolean), rows),
    !run.host.by_rank && hint("That is the rank that waits least. --format json has them all."),
  ];
}

// A process that no launcher gave a rank goes by its place in the list.
const heatRankText = ({ ranks }, i) => (ranks[i] < 0 ? `process ${i}` : `rank ${ranks[i]}`);

// A measure is [microseconds, which of the row's ranks, ...], row by row.
function heatCells(run, measure) {
  const { heat, steps } = run.host_charts;
  const pairs = heat.measures[measure];
  return Array.from({ length: pairs.length / 2 }, (_, i) => {
    const first = Math.floor(i / heat.columns) * heat.ranks_per_row;
    const which = pairs[2 * i + 1];
    const when = stepRangeText(i % heat.columns, heat.steps_per_column, steps);
    const label = `On ${heatRankText(heat, first + Math.max(which, 0))}, ${when}`;
    return { label, total: which < 0 ? -1 : 1000 * pairs[2 * i] };
  });
}

function rankHeatMap(run, measure, label, most) {
  const { heat, steps } = run.host_charts;
  const rows = Math.ceil(heat.ranks.length / heat.ranks_per_row);
  return heatMap({
    title: `${label} per step, by rank and step`,
    cells: heatCells(run, measure),
    columns: heat.columns,
    rowLabels: Array.from({ length: rows }, (_, row) =>
      heatRankText(heat, row * heat.ranks_per_row),
    ),
    ticks: stepAxis(run, { steps, steps_per_bar: heat.steps_per_column }).ticks,
    blank: "no steady step",
    text: timeText,
    most,
  });
}

function rankHeatMaps(runs) {
  const { parts } = runs[0].host_charts;
  const highest = (key) => largest(runs.flatMap((run) => heatCells(run, key).map((c) => c.total)));
  const choices = [
    { key: parts.length, label: "Own time" },
    ...parts
      .map((part, key) => ({ key, label: capitalised(part.label) }))
      .filter(({ key }) => runs.every((run) => knowsPart(run, parts[key])) && highest(key) > 0),
  ];
  const maps = el("div");
  const draw = (key) => {
    const { label } = choices.find((choice) => choice.key === key);
    fill(
      maps,
      eachRun("sides", runs, (run) => rankHeatMap(run, key, label, highest(key))),
    );
  };
  const together = largest(runs.map((run) => run.host_charts.heat.ranks_per_row));
  return [
    switcher("Time by rank", choices, parts.length, draw),
    maps,
    hint(
      "Own time is the step without its waits for the GPU and for other ranks. ",
      "A cell is the mean of its steady steps",
      together > 1 ? `, on the highest of up to ${countText(together)} ranks.` : ".",
    ),
  ];
}

function hostSection({ runs: all }) {
  // Charts of the earlier run alone would pass for the later one's.
  if (!all.at(-1)?.host) return null;
  const runs = all.filter((run) => run.host);
  const ranked = runs.every((run) => run.host_charts.heat);
  return [
    eachRun("column", runs, (run) => el("p", run.host_summary)),
    hostChart(runs),
    hint(hostNote(runs)),
    ranked ? rankHeatMaps(runs) : runs.at(-1).host_charts.heat && rankHeatMaps(runs.slice(-1)),
    eachRun("column", runs, hostTable),
  ];
}
