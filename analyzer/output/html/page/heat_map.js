// A grid of cells that are the stronger the higher their value. The line under it reads out the
// cell that is pointed at.

const MOST_ROW_LABELS = 8;

function heatShapes({ cells, columns, most }, rows) {
  const cell = ({ total }, i) => {
    const place = { x: i % columns, y: Math.floor(i / columns), width: 1, height: 1 };
    return total > 0 && svgElement("rect", { ...place, "fill-opacity": total / most });
  };
  const box = { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none" };
  return fill(svgElement("svg", box), cells.map(cell));
}

function heatLabels({ rowLabels, ticks }) {
  const every = Math.ceil(rowLabels.length / MOST_ROW_LABELS);
  const top = (row) => percent((row + 0.5) / rowLabels.length);
  return [
    rowLabels.map(
      (text, row) => row % every === 0 && withStyle(el("span.row-label", text), { top: top(row) }),
    ),
    ticks.map((tick) => withStyle(el("span.tick", tick.text), { left: percent(tick.at) })),
  ];
}

// map: {title, cells: [{label, total}], columns, rowLabels, ticks, most, text, blank}. Cells come row
// by row. One with a negative total has no value, and reads out as `blank`.
function heatMap(map) {
  const { cells, columns, text } = map;
  const rows = map.rowLabels.length;
  const size = { width: percent(1 / columns), height: percent(1 / rows) };
  const cursor = withStyle(el("div.cell-cursor"), size);
  const readout = withAttributes(el("b"), { "aria-live": "polite" });
  const plot = el("div.plot.heat", heatShapes(map, rows), heatLabels(map), cursor);
  plot.style.height = `${Math.min(24 * rows, 256)}px`;
  const label = `${map.title}. The arrow keys read out each cell.`;
  withAttributes(plot, { tabindex: 0, role: "group", "aria-label": label });
  const show = (index) => {
    const { label, total } = cells[index];
    cursor.style.left = percent((index % columns) / columns);
    cursor.style.top = percent(Math.floor(index / columns) / rows);
    fill(readout, `${label}: ${total < 0 ? map.blank : text(total)}`);
  };
  followPointerAndKeys(plot, columns, highestBar(cells), show, rows);
  const scale = el("span.named.legend", "0", el("span.heat-scale"), text(map.most));
  return el("div.chart", plot, el("div.row.readout", readout, scale));
}
