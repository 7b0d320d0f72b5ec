// A stacked bar chart. The line under it is its legend, and reads out the bar that is pointed at.

const REST = "var(--rest)";

// Levels at round values, up to the first that is at least `most`.
function levelsFor(most, text) {
  const base = text === bytesText ? 1024 : 1000;
  const unit = base ** Math.floor(Math.log(Math.max(most, 1)) / Math.log(base));
  const steps = [0.25, 0.5, 1, 2, 5, 10, 20, 25, 50, 100, 200, 256].map((step) => step * unit);
  const fits = (step) => Number.isInteger(step) && 4 * step >= most;
  const step =
    steps.find((step) => fits(step) && (base === 1024 || step !== 256 * unit)) ?? 250 * unit;
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, i) => i * step);
}

// At most six round numbers from `first` to `last`.
function roundNumbers(first, last) {
  const power = 10 ** Math.floor(Math.log10(Math.max((last - first) / 5, 1)));
  const step = [1, 2, 5, 10].find((factor) => 6 * factor * power > last - first) * power;
  const numbers = [];
  for (let n = Math.ceil(first / step) * step; n <= last; n += step) numbers.push(n);
  return numbers;
}

// `pairs` is [category, amount, ...]. What they leave of the total goes by `restName`.
function categoryParts(run, pairs, total, restName) {
  const parts = [];
  for (let i = 0; i < pairs.length; i += 2) {
    const name = run.category_names[pairs[i]];
    parts.push({ name, colour: categoryColour(run, name), value: pairs[i + 1] });
  }
  const rest = total - sum(parts.map((part) => part.value));
  return rest > 0 ? [...parts, { name: restName, colour: REST, value: rest }] : parts;
}

const svgElement = (tag, attributes) =>
  withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

function barShapes(bars, top, gap) {
  const outlines = new Map();
  bars.forEach((bar, i) => {
    let y = 100;
    for (const { colour, value } of bar.parts) {
      const height = (100 * value) / Math.max(top, bar.total);
      const outline = `M${i + gap / 2} ${y}h${1 - gap}v${-height}h${gap - 1}z`;
      outlines.set(colour, (outlines.get(colour) ?? "") + outline);
      y -= height;
    }
  });
  return fill(
    svgElement("svg", { viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none" }),
    [...outlines].map(([colour, d]) => withStyle(svgElement("path", { d }), { fill: colour })),
  );
}

// Places along the chart are shares of its width.
function annotations({ bars, ticks, band, mark }, top) {
  const at = (selector, share, text) => withStyle(el(selector, text), { left: percent(share) });
  return [
    ticks.map((tick) => at("span.tick", tick.at, tick.text)),
    band && withStyle(at("div.band", 0), { width: percent(band.to) }),
    band && at("span.band-label", 0, band.text),
    bars.map((bar, i) => bar.total > top && at("span.over", (i + 0.5) / bars.length, "▲")),
    mark &&
      withStyle(at(mark.at > 0.7 ? "div.mark.late" : "div.mark", mark.at, el("span", mark.text)), {
        bottom: percent(mark.value / top),
      }),
  ];
}

function readOut({ label, total, parts }, text) {
  return [
    el("b", `${label}: ${text(total)}`),
    parts.map((part) => part.name && named(part.colour, `${part.name} ${text(part.value)}`)),
  ];
}

// Places are numbered row by row. With one row, the up and down keys still scroll the page.
function followPointerAndKeys(plot, columns, first, show, rows = 1) {
  const within = (count, index) => Math.max(0, Math.min(count - 1, Math.floor(index)));
  let x, y;
  const go = (column, row) => {
    [x, y] = [within(columns, column), within(rows, row)];
    show(y * columns + x);
  };
  const point = (event) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    go(((event.clientX - left) / width) * columns, ((event.clientY - top) / height) * rows);
  };
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    const moves = {
      ArrowLeft: [x - 1, y],
      ArrowRight: [x + 1, y],
      Home: [0, y],
      End: [columns, y],
      ...(rows > 1 && { ArrowUp: [x, y - 1], ArrowDown: [x, y + 1] }),
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    go(...moves[event.key]);
  });
  go(first % columns, first / columns);
}

// chart: {title, bars: [{label, total, parts: [{name, colour, value}]}], most, text, ticks, first},
// and perhaps `band`, `mark` and `isSolid`. A bar above the scale is shrunk to fit, and marked.
function barChart(chart) {
  const { bars, text } = chart;
  const levels = levelsFor(chart.most, text);
  const top = levels.at(-1);
  const cursor = el("div.cursor");
  const readout = withAttributes(el("div.row.readout"), { "aria-live": "polite" });
  const plot = el(
    "div.plot",
    levels.map((level) =>
      withStyle(el("div.level", el("span", level ? text(level) : "0")), {
        bottom: percent(level / top),
      }),
    ),
    cursor,
    barShapes(
      bars,
      top,
      chart.isSolid || bars.length > 100 ? 0 : Math.max(0.2, 1 - bars.length / 16),
    ),
    annotations(chart, top),
  );
  const label = `${chart.title}. The arrow keys read out each bar.`;
  withAttributes(plot, { tabindex: 0, role: "group", "aria-label": label });
  followPointerAndKeys(plot, bars.length, chart.first, (index) => {
    cursor.style.left = percent((index + 0.5) / bars.length);
    fill(readout, readOut(bars[index], text));
  });
  return el("div.chart", plot, readout);
}

const highestBar = (bars) =>
  bars.reduce((best, bar, i) => (bar.total > bars[best].total ? i : best), 0);
