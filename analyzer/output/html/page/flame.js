// The flame graph, drawn from the top down. With two runs, colour shows what changed.

const ROW_HEIGHT = 22;
const NARROWEST_BOX = 0.002;
const FRAME_KINDS = {
  own: "Your code",
  python: "Python library",
  native: "C++",
  cuda: "Intercepted call",
};

// Weights arrive rounded, so a tiny difference is none.
function changeOf({ totals: [before, now] }) {
  return Math.abs(now - before) > 1e-5 * Math.max(before, now) ? now - before : 0;
}

function boxColour(node) {
  const { kind, colour } = node.frame;
  if (node.totals.length === 1)
    return colour ? `color-mix(in srgb, ${colour} 50%, var(--card))` : `var(--${kind})`;
  const change = changeOf(node);
  const strength = change ? Math.min(1, 0.2 + (0.8 * Math.abs(change)) / node.width) : 0;
  return `color-mix(in srgb, var(--${change > 0 ? "more" : "less"}) ${percent(strength)}, var(--same))`;
}

function amountText(node, text) {
  if (node.totals.length === 1) return text(node.width);
  const change = changeOf(node);
  if (!change) return `${text(node.totals[1])}, unchanged`;
  return `${node.totals.map(text).join(" → ")} (${signed(change, text)})`;
}

// In a narrow box, every C++ name would read "torch::autog...".
const withoutNamespaces = (name) => name.replace(/^(([a-z_\d]+|\(anonymous namespace\))::)+/, "");

function boxNote(node, text) {
  const { kind } = node.frame;
  if (kind === "group" || kind === "category") return amountText(node, text);
  if (node.totals.length > 1) return changeOf(node) !== 0 && signed(changeOf(node), text);
  return kind !== "native" && fileText(node.frame).split("/").at(-1);
}

function boxLabel(node, width, text) {
  const name = withoutLocals(node.frame.function);
  const isCramped = node.frame.kind === "native" && width < 0.3;
  return [isCramped ? withoutNamespaces(name) : name, el("span", " ", boxNote(node, text))];
}

class FlameGraph {
  constructor(weights) {
    Object.assign(this, { weights, isFolded: true, query: "", boxes: new Map() });
    this.canvas = withAttributes(el("div.flame"), { role: "group", "aria-label": "Flame graph" });
    this.detail = el("div.frame-detail");
    this.legend = el("div.row.legend");
    this.matches = withAttributes(el("span.hint"), { role: "status" });
    this.reset = button("Reset zoom", () => this.zoom(this.root));
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  // Takes new `runs`, `weight` or `isFolded`.
  set(settings) {
    Object.assign(this, settings);
    if (!this.runs || !this.weight) return;
    this.text = MEASURES[this.weight].text;
    this.root = flameTree(this.runs, this.weights.indexOf(this.weight), this.isFolded);
    this.zoomed = this.root;
    const changes = { more: "More than before", less: "Less", same: "The same" };
    const keys = Object.entries(this.runs.length > 1 ? changes : FRAME_KINDS);
    fill(
      this.legend,
      keys.map(([key, label]) => named(`var(--${key})`, label)),
    );
    this.search(this.query);
  }

  search(query) {
    this.query = query.trim().toLowerCase();
    const width = markMatches(this.root, this.query);
    const share = width && shareText(width / this.root.width);
    const amount = this.runs.length > 1 ? share : `${this.text(width)} (${share})`;
    fill(this.matches, this.query && (width ? `Matched: ${amount}` : "No match"));
    this.draw();
  }

  zoom(node) {
    this.zoomed = node;
    this.draw();
    this.boxes.get(node).focus({ preventScroll: true });
    this.boxes.get(node).scrollIntoView({ block: "nearest" });
  }

  draw() {
    const isEmpty = this.root.width === 0;
    const layout = isEmpty ? [] : flameLayout(this.zoomed, NARROWEST_BOX);
    this.boxes = new Map(layout.map((box) => [box.node, this.box(box)]));
    fill(this.canvas, isEmpty ? el("p.dim", "There are none.") : [...this.boxes.values()]);
    const rows = largest(layout.map((box) => box.node.depth)) + 1;
    this.canvas.style.height = `${rows * ROW_HEIGHT}px`;
    this.reset.disabled = this.zoomed === this.root;
    this.detail.hidden = isEmpty;
    if (!isEmpty) this.select(this.zoomed);
  }

  box({ node, left, width }) {
    const box = el("button", width > 0.02 && boxLabel(node, width, this.text));
    const label = printable(`${node.frame.function}: ${amountText(node, this.text)}`);
    withAttributes(box, { tabindex: -1, "aria-label": label });
    box.classList.toggle("above", node.depth < this.zoomed.depth);
    if (this.query) box.classList.add(node.isMatch ? "matched" : "unmatched");
    box.addEventListener("click", () => this.zoom(node));
    box.addEventListener("pointerenter", () => this.describe(node));
    box.addEventListener("focus", () => this.select(node));
    const top = `${node.depth * ROW_HEIGHT}px`;
    return withStyle(box, {
      top,
      left: percent(left),
      width: percent(width),
      background: boxColour(node),
    });
  }

  // Only one box takes the Tab key, and the arrows reach the others.
  select(node) {
    this.boxes.get(this.selected)?.setAttribute("tabindex", -1);
    this.boxes.get(node).setAttribute("tabindex", 0);
    this.selected = node;
    this.describe(node);
  }

  describe(node) {
    const { frame } = node;
    const per = this.runs.at(-1).flame_is_per_step ? "per step" : "in the run";
    const share = this.runs.length === 1 && ` (${shareText(node.width / this.root.width)})`;
    fill(
      this.detail,
      el(
        "p",
        el("b", `${MEASURES[this.weight].label} ${per}: `, amountText(node, this.text)),
        share,
        " · ",
        place(frame),
      ),
      el(
        "p.dim",
        frame.source
          ? el("code", frame.source)
          : "Click to zoom. Or use the arrow keys, Enter and Escape.",
      ),
    );
  }

  onKey(event) {
    const node = this.selected;
    const row = [...this.boxes.keys()].filter((other) => other.depth === node.depth);
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: node.children.find((child) => this.boxes.has(child)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    if (event.key === "Escape") this.zoom(this.root);
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.boxes.get(moves[event.key])?.focus();
  }
}

// Syncs and blocked time are always offered, since their absence says something.
function measureChoices(keys, runs, hasAny) {
  const whyNot = (key) => (key === "blocked_ns" ? whyNoBlockedTime(runs) : null);
  const choices = keys
    .filter((key) => hasAny(key) || (["syncs", "blocked_ns"].includes(key) && !runs.some(isSnapshot)))
    .map((key) => ({ key, label: MEASURES[key].label, whyNot: whyNot(key) }));
  const usable = choices.map(({ key }) => key).filter((key) => !whyNot(key) && hasAny(key));
  return { choices, first: usable.includes("blocked_ns") ? "blocked_ns" : usable[0] };
}

function flameNote({ runs, gate, now }) {
  const mean = now.ranks > 1 ? "the mean steady step of the mean rank" : "the mean steady step";
  return [
    `Width is ${now.flame_is_per_step ? mean : "the whole run"}. `,
    runs.length > 1 && "In a difference, each stack takes the larger of its two widths. ",
    gate.compared &&
      runs.length === 1 &&
      "A baseline file has no stacks, so this is one run alone. ",
    whyNoBlockedTime(runs),
  ];
}

function flameSection(page) {
  const { runs, weights } = page;
  const hasAny = (key) =>
    runs.every((run) => run.series.bars[key]) &&
    runs.some((run) => run.flame.some((row) => row[3 + weights.indexOf(key)] > 0));
  const { choices, first } = measureChoices(weights, runs, hasAny);
  if (!first) return null;
  const graph = new FlameGraph(weights);
  const views = { Difference: runs, Before: [runs[0]], Now: [runs.at(-1)] };
  const viewChoices = Object.keys(views).map((key) => ({ key, label: key }));
  const search = withAttributes(el("input"), {
    type: "search",
    placeholder: "Search functions and files",
    "aria-label": "Search the flame graph",
  });
  search.addEventListener("input", () => graph.search(search.value));
  const fold = checkbox("Fold plumbing", true, (isFolded) => graph.set({ isFolded }));
  const asked = new URLSearchParams(location.search).get("weight");
  const opening = weights.includes(asked) && hasAny(asked) ? asked : first;
  graph.set({ runs });
  return [
    el(
      "div.row",
      switcher("Weight", choices, opening, (weight) => graph.set({ weight })),
      runs.length > 1 &&
        switcher("Run", viewChoices, "Difference", (key) => graph.set({ runs: views[key] })),
    ),
    el("div.row", search, fold, graph.reset, graph.matches, graph.legend),
    el("div.column", graph.detail, graph.canvas),
    hint(flameNote({ ...page, now: runs.at(-1) })),
  ];
}
