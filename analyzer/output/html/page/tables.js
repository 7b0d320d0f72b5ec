// Work, hooks, counted functions and collectives.

const perText = (run) => (run.steady_steps ? "per step" : "in the run");

// A section of one table for each run, or nothing if all are empty.
function tableSection(runs, key, noun, columns) {
  if (!runs.some((run) => run[key]?.length)) return null;
  return eachRun("column", runs, (run) => [
    run[key]?.length ? table(columns(run), run[key]) : el("p.dim", "None."),
    omitted(run[`${key}_omitted`], noun),
  ]);
}

// Each module, followed by its operators.
function workRows({ modules, rows }) {
  const operatorsOf = ({ module, file }) =>
    rows.filter((row) => row.module === module && row.file === file);
  return modules.flatMap((module) => [module, ...operatorsOf(module)]);
}

function workName({ module, file, operator }) {
  if (operator) return el("code.inner", operator);
  return withAttributes(el("b", module), { title: file ?? "Outside any module" });
}

function workTable({ work }) {
  if (!work) return el("p.dim", "No operators were recorded.");
  const columns = [
    ["Module and operator", "wide", workName],
    figures("Calls per step", "calls"),
    figures("Launches", "launches"),
    figures("FLOPs", "flops", flopsText),
    figures("Bytes", "bytes", bytesText),
  ];
  return [
    el("p", `Per step: ${flopsText(work.flops)} and ${bytesText(work.bytes)} read or written.`),
    table(columns, workRows(work), 20),
    omitted(work.rows_omitted, "row"),
    !!work.limits && work.limits.split("\n").map((line) => hint(line)),
  ];
}

function workSection({ runs }) {
  return runs.some((run) => run.work) ? eachRun("column", runs, workTable) : null;
}

function hooksSection({ runs }) {
  return tableSection(runs, "hooks", "hook", (run) => [
    ["Hook", "wide", (hook) => place({ ...hook, function: withoutLocals(hook.function) })],
    ["Kind", "text", (hook) => hook.kind],
    figures(`Calls ${perText(run)}`, "invocations"),
    figures("Host time", "host_ms", millisecondsText),
    figures("Mallocs", "host_allocs"),
    figures("Syncs", "syncs"),
    figures("Collectives", "collectives"),
  ]);
}

function callsSection({ runs }) {
  return tableSection(runs, "counted", "function", (run) => [
    ["Function", "wide", (calls) => el("code", calls.function)],
    ...(run.steady_steps ? [figures("Per step", "per_step")] : []),
    figures("Per backward", "per_backward"),
    figures("In all", "total"),
  ]);
}

function groupText({ group_size: size, hosts }) {
  return size ? `${plural(size, "rank")} on ${plural(hosts, "host")}` : "not known";
}

function collectivesSection({ runs }) {
  return tableSection(runs, "collectives", "row", (run) => [
    ["Operation", "text", (row) => row.operation],
    ["Group", "text", groupText],
    figures(`Calls ${perText(run)}`, "calls"),
    figures("Bytes", "bytes", bytesText),
    figures("Within host", "within_host_bytes", bytesText),
    figures("Across hosts", "cross_host_bytes", bytesText),
    ["Mostly from", "wide", place],
  ]);
}

function lastCollectivesSection({ runs }) {
  return tableSection(runs, "last_collectives", "row", () => [
    ["Ranks", "text", (row) => row.ranks ?? "?"],
    ["Ended", "text", (row) => (row.ended_well ? "well" : badge("warn", "early"))],
    ["Last collective", "text", (row) => row.operation ?? "none"],
    figures("Number", "number"),
    figures("Step", "step"),
    figures("Bytes", "bytes", bytesText),
    ["At", "wide", (row) => row.function != null && place(row)],
  ]);
}
