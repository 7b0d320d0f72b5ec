// The parts that sections are made of.

// el("p.dim", "text", child, ...). Strings always become text nodes: nothing here parses markup.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

// Replaces the children. Lists are flattened, and null, undefined and false are left out.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child != null && child !== false)
      element.append(child instanceof Node ? child : printable(child));
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function withStyle(element, style) {
  Object.assign(element.style, style);
  return element;
}

const percent = (share) => `${100 * share}%`;
const badge = (tone, text) => el(`span.badge.${tone}`, text);
const hint = (...text) => el("p.hint", text);
const omitted = (count, noun) =>
  count > 0 && hint(`${plural(count, `more ${noun}`)} did not fit. --format json has them all.`);

const named = (colour, ...text) =>
  el("span.named", withStyle(el("span.swatch"), { background: colour }), text);

// The built-in categories have a colour each, and users' ones share the last four.
function categoryColour(run, name) {
  const number = run.category_names.indexOf(name);
  return `var(--category-${number < 14 ? number : 14 + ((number - 14) % 4)})`;
}

const categoryName = (run, name) => named(categoryColour(run, name), name);

// Of a row with a function, a file, a line and perhaps a user_frame.
function place(row) {
  const user = row.user_frame;
  const isElsewhere = user && fileText(user) !== fileText(row);
  // With no line, the "file" is a library, or a kind of range in a profile.
  const parts = row.line
    ? [fileText(row), el("span.dim", " in "), row.function]
    : [row.function, !!row.file && el("span.dim", ` (${row.file})`)];
  return el(
    "span",
    el("code", parts),
    isElsewhere && el("span.dim", " from ", el("code", fileText(user))),
  );
}

function button(text, action) {
  const element = el("button.button", text);
  element.addEventListener("click", action);
  return element;
}

function checkbox(text, isChecked, onChange) {
  const box = Object.assign(el("input"), { type: "checkbox", checked: isChecked });
  box.addEventListener("change", () => onChange(box.checked));
  return el("label", box, " ", text);
}

// `choices` are {key, label, whyNot}. It calls `onChange` at once, with the first choice.
function switcher(label, choices, first, onChange) {
  const choose = (key) => {
    choices.forEach((choice, i) => buttons[i].setAttribute("aria-pressed", choice.key === key));
    onChange(key);
  };
  const buttons = choices.map(({ key, label, whyNot }) => {
    const element = Object.assign(el("button", label), { disabled: !!whyNot, title: whyNot ?? "" });
    element.addEventListener("click", () => choose(key));
    return element;
  });
  choose(first);
  return withAttributes(el("div.switch", buttons), { role: "group", "aria-label": label });
}

// Its content is made when it is first opened.
function folded(summary, content) {
  const details = el("details", el("summary", summary));
  const show = () => details.append(el("div.column", content()));
  details.addEventListener("toggle", show, { once: true });
  return details;
}

// `columns` are [heading, class, function of a row].
function table(columns, rows, shown = 12) {
  const line = (row) =>
    el(
      "tr",
      columns.map(([, kind, cell]) => el(`td.${kind}`, cell(row))),
    );
  const headings = el(
    "tr",
    columns.map(([heading, kind]) => el(`th.${kind}`, heading)),
  );
  const body = el("tbody", rows.slice(0, shown).map(line));
  const more = button(`Show all ${countText(rows.length)} rows`, () => {
    fill(body, rows.map(line));
    more.remove();
  });
  const scroller = el("div.scroll", el("table", el("thead", headings), body));
  return el("div.column", scroller, rows.length > shown && more);
}

// A column of numbers, in which 0 is a dash and what was not recorded is a question mark.
const figureText = (value, text) => (value == null ? "?" : value ? text(value) : "–");
const figures = (heading, key, text = countText) => [
  heading,
  "number",
  (row) => figureText(row[key], text),
];

// What `draw` gives for each recording, under its name if there are two.
function eachRun(layout, runs, draw) {
  const side = (run) => el("div.column", runs.length > 1 && el("h3", run.title), draw(run));
  return el(`div.${layout}`, runs.map(side));
}

function frameAt(run, number) {
  if (number < 0) return null;
  const [name, file, line, kind, isPlumbing, source] = run.frames[number];
  return { function: name, file, line, kind, isPlumbing, source };
}

// Innermost first.
function stackAt(run, number) {
  const frames = [];
  for (; number >= 0; number = run.stacks[2 * number])
    frames.push(frameAt(run, run.stacks[2 * number + 1]));
  return frames;
}
