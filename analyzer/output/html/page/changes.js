// What the gate has to say: budgets that were passed, and what differs from the baseline.

const OUTCOMES = {
  regressed: { tone: "bad", label: "worse" },
  improved: { tone: "good", label: "better" },
  accepted: { tone: "plain", label: "accepted" },
  shown: { tone: "plain", label: "not gated" },
};

function changeCard(run, change) {
  const { tone, label } = OUTCOMES[change.outcome];
  const word = change.subject === "budget" ? "over budget" : label;
  const lead = el("p", badge(tone, word), " ", el("b", change.summary));
  const finding = change.outcome !== "improved" && run?.findings[change.finding];
  if (finding) return findingCard(run, finding, lead);
  return el(
    `article.${tone}`,
    lead,
    change.file != null && el("p", place(change), el("span.dim", " ", change.operation)),
    change.outcome === "regressed" && change.fix && el("p", el("b", "Fix: "), change.fix),
    change.config && hint(`Set at ${fileText(change.config)}`),
  );
}

function hasCard(change) {
  return change.subject !== "figure" || (change.outcome === "regressed" && change.file != null);
}

const FIGURE_COLUMNS = [
  ["Per step", "text", (row) => el("code", row.name)],
  ["Before", "number", (row) => row.before_text],
  ["Now", "number", (row) => row.after_text],
];

function changedFigures(changes) {
  const outcome = ({ outcome }) => badge(OUTCOMES[outcome].tone, OUTCOMES[outcome].label);
  const columns = [
    ["Change", "text", outcome],
    ...FIGURE_COLUMNS,
    ["Where", "wide", (row) => row.causes],
  ];
  return table(columns, changes, Infinity);
}

function changesSection({ gate, now }) {
  if (!gate.compared && gate.changes.length === 0) return null;
  const changed = gate.changes.filter((change) => change.subject === "figure");
  const same = gate.figures.filter(({ name }) => !changed.some((change) => change.name === name));
  return [
    gate.changes.length === 0 && el("p.dim", "Nothing changed."),
    gate.changes.filter(hasCard).map((change) => changeCard(now, change)),
    changed.length > 0 && changedFigures(changed),
    omitted(gate.changes_omitted, "change"),
    same.length > 0 &&
      !gate.changes_omitted &&
      folded(`The same, or within tolerance (${same.length})`, () =>
        table(FIGURE_COLUMNS, same, Infinity),
      ),
    gate.update_command && [el("p", gate.update_advice, ":"), el("pre", gate.update_command)],
  ];
}
