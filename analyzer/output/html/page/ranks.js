// Ranks side by side: a bar for each, and a table in which equal ones share a row.

const RANK_COUNTS = [
  "syncs",
  "h2d_copies",
  "d2h_copies",
  "launches",
  "collectives",
  "collective_bytes",
  "cross_host_bytes",
];
const RANK_MEASURES = [...RANK_COUNTS, "peak_bytes", "blocked_ns", "step_ns"];
const RANKS_LISTED_SINGLY = 8;
const MOST_RANK_BARS = 256;

// A process that no launcher gave a rank goes by its place in the list.
function rankRows({ by_rank: columns }) {
  return (columns.first ?? []).map((first, i) => {
    const row = Object.fromEntries(Object.keys(columns).map((key) => [key, columns[key][i]]));
    return first < 0 ? { ...row, first: i, last: i, isUnranked: true } : row;
  });
}

function rowsText(rows) {
  const ranges = [];
  for (const { first, last } of rows) {
    if (ranges.at(-1)?.last === first - 1) ranges.at(-1).last = last;
    else ranges.push({ first, last });
  }
  const texts = ranges.map(({ first, last }) => (last > first ? `${first}-${last}` : first));
  const list = texts.slice(0, 6).join(", ") + (texts.length > 6 ? ", …" : "");
  return rows[0].isUnranked ? `process ${list}` : ranksText(list);
}

const medianOf = (rows, key) => rows.map((row) => row[key]).sort((a, b) => a - b)[rows.length >> 1];

// Gives a test of whether a row reads differently from most. Without a majority, none does.
function oddness(rows, key, text) {
  const usual = text(medianOf(rows, key));
  const isOdd = (row) => text(row[key]) !== usual;
  return 2 * rows.filter(isOdd).length < rows.length ? isOdd : () => false;
}

// A bar stays wide enough to see, and shows the one of its ranks that is furthest from usual.
function rankChart(rows, key, most) {
  const { label, text } = MEASURES[key];
  const median = medianOf(rows, key);
  const isOddRow = oddness(rows, key, text);
  const together = Math.ceil(rows.length / MOST_RANK_BARS);
  const bars = [];
  for (let i = 0; i < rows.length; i += together) {
    const share = rows.slice(i, i + together);
    const distances = share.map((row) => ({ total: Math.abs(row[key] - median) }));
    const row = share[highestBar(distances)];
    const isOdd = isOddRow(row);
    const part = {
      name: isOdd && "unlike most:",
      colour: `var(--category-${isOdd ? 2 : 0})`,
      value: row[key],
    };
    bars.push({ label: `On ${rowsText([row])}`, total: row[key], parts: [part], isOdd });
  }
  const ticks = roundNumbers(0, rows.length - 1).map((i) => ({
    at: (i + 0.5) / (bars.length * together),
    text: rows[i].first,
  }));
  const odd = bars.findIndex((bar) => bar.isOdd);
  return barChart({
    title: `${label} by rank`,
    bars,
    most,
    text,
    ticks,
    first: odd < 0 ? highestBar(bars) : odd,
  });
}

// Rarest first: those are the ones to look at.
function groupRanks(rows) {
  if (rows.length <= RANKS_LISTED_SINGLY) return rows.map((row) => [row]);
  const groups = new Map();
  for (const row of rows) {
    const key = [row.isUnranked, row.steady_steps, ...RANK_COUNTS.map((name) => row[name])].join();
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return [...groups.values()].sort((a, b) => a.length - b.length);
}

function rankColumn(rows, key, { label, text }) {
  const isOdd = oddness(rows, key, text);
  const cell = (group) => {
    const values = group.map((row) => row[key]).sort((a, b) => a - b);
    const ends = new Set([values[0], values.at(-1)].map((value) => figureText(value, text)));
    const range = [...ends].join(" to ");
    return group.every(isOdd) ? badge("bad", range) : range;
  };
  return [label, "number", cell];
}

function rankTable(rows, keys) {
  const columns = [
    ["Median steady step", "text", rowsText],
    rankColumn(rows, "steady_steps", { label: "Steady steps", text: countText }),
    ...keys.map((key) => rankColumn(rows, key, MEASURES[key])),
  ];
  return table(columns, groupRanks(rows));
}

function ranksSection({ runs }) {
  if (!runs.some((run) => run.ranks > 1)) return null;
  const all = runs.flatMap(rankRows);
  const keys = RANK_MEASURES.filter(
    (key) => all.every((row) => key in row) && (key === "syncs" || all.some((row) => row[key] > 0)),
  );
  const differs = (key) =>
    runs.some((run) => new Set(run.by_rank[key]?.map(MEASURES[key].text)).size > 1);
  const first = keys.find(differs) ?? keys.find((key) => all[0][key] > 0) ?? keys[0];
  const charts = el("div");
  const draw = (key) => {
    const most = largest(all.map((row) => row[key]));
    fill(
      charts,
      eachRun("sides", runs, (run) => run.ranks > 0 && rankChart(rankRows(run), key, most)),
    );
  };
  return [
    switcher(
      "Figure",
      keys.map((key) => ({ key, label: MEASURES[key].label })),
      first,
      draw,
    ),
    charts,
    eachRun("column", runs, (run) => rankTable(rankRows(run), keys)),
  ];
}
