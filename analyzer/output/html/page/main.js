// Puts the page together. A section that returns null is left out.

function showPage(page) {
  if (page.before) page.before.title = "Before";
  if (page.now) page.now.title = "Now";
  // Charts of the earlier run alone would pass for the later one's.
  page.runs = page.now ? [page.before, page.now].filter(Boolean) : [];
  const sections = [
    ["changes", page.gate.compared ? "Changes" : "Budgets", changesSection],
    ["findings", "Findings", findingsSection],
    ["figures", "Figures", figuresSection],
    ["endings", "How ranks ended", lastCollectivesSection],
    ["host", "Host time", hostSection],
    ["gpu", "GPU time", gpuSection],
    ["work", "Work", workSection],
    ["flame", "Flame graph", flameSection],
    ["steps", "Steps", stepsSection],
    ["memory", "Memory", memorySection],
    ["hooks", "Hooks", hooksSection],
    ["calls", "Counted calls", callsSection],
    ["collectives", "Collectives", collectivesSection],
    ["ranks", "Ranks", ranksSection],
  ];
  // What a snapshot was taken for comes before its flame graph.
  const at = (id) => sections.findIndex((section) => section[0] === id);
  if (page.runs.some(isSnapshot)) sections.splice(at("flame"), 0, ...sections.splice(at("memory"), 1));
  const main = fill(document.querySelector("main"), summary(page));
  for (const [id, title, draw] of sections) {
    const content = draw(page);
    if (!content) continue;
    main.append(withAttributes(el("section", el("h2", title), content), { id }));
    document.querySelector("nav").append(withAttributes(el("a", title), { href: `#${id}` }));
  }
  main.append(el("footer", `stalltrace ${page.version}`));
}

showPage(JSON.parse(document.getElementById("data").textContent));
