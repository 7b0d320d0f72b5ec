// The tree behind the flame graph: everything, then categories, then stacks from the outside in.

// `totals` and `own` have a value for each run.
function flameNode(frame, parent, runCount) {
  const zeros = () => Array(runCount).fill(0);
  const depth = parent ? parent.depth + 1 : 0;
  return { frame, parent, depth, children: new Map(), totals: zeros(), own: zeros(), width: 0 };
}

// Two runs are matched by function alone, since an edit moves lines and may rename a file.
function frameKey(frame, runCount) {
  const isByLine = runCount === 1 && frame.kind !== "native";
  return JSON.stringify([frame.kind, frame.function, isByLine && fileText(frame)]);
}

function flamePath(run, [stack, category, isRest], isFolded) {
  const name = run.category_names[category];
  const frames = stackAt(run, stack).filter((frame) => !isFolded || !frame.isPlumbing);
  const standIn = { kind: "group", function: isRest ? "(smaller stacks)" : "(no stack)" };
  return [
    { kind: "category", function: name, colour: categoryColour(run, name) },
    ...(frames.length ? frames.reverse() : [standIn]),
  ];
}

// A stack is as wide as in the run where it is larger, so one that is gone still shows.
function settleWidths(node) {
  node.children = [...node.children.values()];
  node.children.forEach(settleWidths);
  node.children.sort((a, b) => b.width - a.width);
  node.width = largest(node.own) + sum(node.children.map((child) => child.width));
}

// `weight` is its place among the page's weights.
function flameTree(runs, weight, isFolded) {
  const root = flameNode({ kind: "group", function: "all" }, null, runs.length);
  runs.forEach((run, side) => {
    for (const row of run.flame) {
      const value = row[3 + weight];
      if (!value) continue;
      let node = root;
      root.totals[side] += value;
      for (const frame of flamePath(run, row, isFolded)) {
        const key = frameKey(frame, runs.length);
        if (!node.children.has(key)) node.children.set(key, flameNode(frame, node, runs.length));
        node = node.children.get(key);
        node.frame = frame; // the last run's lines are the ones to show
        node.totals[side] += value;
      }
      node.own[side] += value;
    }
  });
  settleWidths(root);
  return root;
}

// Marks the nodes that match. Returns the width under them, with nothing counted twice.
function markMatches(node, query) {
  const { function: name, file, source } = node.frame;
  const text = printable([name, file && fileText(node.frame), source].join(" ")).toLowerCase();
  node.isMatch = query !== "" && node.parent !== null && text.includes(query);
  const below = sum(node.children.map((child) => markMatches(child, query)));
  return node.isMatch ? node.width : below;
}

// The boxes to draw with `zoomed` at full width: {node, left, width}, in shares of that.
function flameLayout(zoomed, narrowest) {
  const boxes = [];
  for (let node = zoomed.parent; node; node = node.parent)
    boxes.unshift({ node, left: 0, width: 1 });
  const place = (node, left) => {
    const width = node.width / zoomed.width;
    if (width < narrowest) return;
    boxes.push({ node, left, width });
    for (const child of node.children) {
      place(child, left);
      left += child.width / zoomed.width;
    }
  };
  place(zoomed, 0);
  return boxes;
}
