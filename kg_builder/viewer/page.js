// The side panel, search and routing. The URL fragments #c3, #p7 and #e2 select a community,
// a principle and an entity.

const MAX_ROWS = 200;
const LINKS = {
  applies_in: "Applies in",
  prescribes: "Calls for",
  supports: "Supports",
  opposes: "Opposes",
};
const PRINCIPLE_LINKS = {
  exception_to: "Exception to",
  exceptions: "Exceptions",
  cites: "Refers to",
};
const CHECK_LABELS = { after_tools: "Only after", avoids: "Must not match", matches: "Must match" };
const MAX_HEADING_LENGTH = 200;

const [data, graph, panel, search, breadcrumbs] = [
  "data",
  "graph",
  "panel",
  "search",
  "breadcrumbs",
].map((id) => document.getElementById(id));
const pack = JSON.parse(data.textContent);
const root = { title: pack.name, href: "#", children: [], members: [] };
const views = new Map();
const principlesById = new Map(pack.principles.map((principle) => [principle.id, principle]));

function registerViews(items, prefix, describe) {
  items.forEach((item, i) => {
    item.href = `#${prefix}${i}`;
    views.set(item.href, { item, describe });
  });
}
registerViews(pack.communities, "c", describeCommunity);
registerViews(pack.principles, "p", describePrinciple);
registerViews(pack.entities, "e", describeEntity);

for (const principle of pack.principles) {
  principle.links = principle.links.map(([kind, row]) => [kind, pack.entities[row]]);
}
// Parents come first, so a principle ends up in its smallest community.
for (const community of pack.communities) {
  community.parent = pack.communities[community.parent] ?? root;
  community.children = [];
  community.hue = ((community.parent.hue ?? 255) + 137.5 * community.parent.children.length) % 360;
  community.parent.children.push(community);
  community.members = community.members.map((row) => pack.principles[row]);
  for (const principle of community.members) principle.community = community;
}

const createElement = (name, ...children) =>
  populateElement(document.createElement(name), {}, children.filter(Boolean));
const formatCount = (n, one, many = `${one}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const createRow = (item, hue, ...children) =>
  populateElement(createElement("a"), { href: item.href, class: "row", hue }, children);
const joinLabels = (...labels) => labels.filter(Boolean).join(" · ");
const createPrincipleRow = (p) =>
  createRow(
    p,
    p.community.hue,
    truncate(p.text, 300),
    createElement("small", joinLabels(p.section, p.source)),
  );
const createCommunityRow = (c) =>
  createRow(
    c,
    c.hue,
    createElement("b", c.title),
    createElement("small", `${formatCount(c.size, "principle")} · ${truncate(c.rule, 140)}`),
  );

function createSection(title, items, toRow, total = items.length) {
  const rows = items.slice(0, MAX_ROWS).map(toRow);
  const part = rows.length < total ? ` (${rows.length} of ${total.toLocaleString("en")})` : "";
  return rows.length ? createElement("section", createElement("h2", title + part), ...rows) : "";
}

function createTruncationNote() {
  if (pack.principles.length === pack.total.principles) return "";
  return createElement(
    "small",
    `This page holds and searches the ${formatCount(pack.principles.length, "most typical principle")} and ` +
      `${formatCount(pack.communities.length, "community", "communities")}. "sova show --json" lists everything.`,
  );
}

function describePack() {
  const { principles, communities } = pack.total;
  return [
    createElement("h1", pack.name),
    createElement(
      "small",
      `${formatCount(principles, "principle")} in ${formatCount(communities, "community", "communities")}`,
    ),
    createElement("p", pack.description),
    pack.priorities.length ? createElement("p", `Priorities: ${pack.priorities.join(" › ")}`) : "",
    createTruncationNote(),
    createSection("Communities", root.children, createCommunityRow),
  ];
}

function describeCommunity(community) {
  return [
    createElement("h1", community.title),
    createElement(
      "small",
      joinLabels(
        community.section,
        formatCount(community.size, "principle"),
        `rating ${community.rating}`,
      ),
    ),
    createElement("p", community.rule),
    createSection("Findings", community.findings, (text) => createElement("p", text)),
    createSection("Communities", community.children, createCommunityRow),
    createSection("Principles", community.members, createPrincipleRow, community.size),
  ];
}

function describePrinciple(principle) {
  const createEntityRow = ([, entity]) => createRow(entity, principle.community.hue, entity.name);
  const createCodeRow = ([label, value]) =>
    createElement("p", label && `${label}: `, createElement("code", [value].flat().join(", ")));
  const checks = Object.entries(principle.check ?? {}).map(([key, value]) => [
    CHECK_LABELS[key],
    value,
  ]);
  if (principle.on_violation) checks.push(["On violation", principle.on_violation]);
  // A large pack's page may not include the linked principle.
  const createLinkRow = (id) =>
    principlesById.has(id) ? createPrincipleRow(principlesById.get(id)) : createElement("p", id);
  const isLong = principle.text.length > MAX_HEADING_LENGTH;
  return [
    createElement("small", principle.section),
    populateElement(createElement("h1"), { class: isLong ? "long" : "" }, [principle.text]),
    createElement(
      "small",
      joinLabels(
        principle.source,
        principle.id,
        principle.always && "always applied",
        principle.unconditional && "unconditional",
      ),
    ),
    createSection(
      "Tools",
      (principle.tools ?? []).map((name) => ["", name]),
      createCodeRow,
    ),
    createSection("Check", checks, createCodeRow),
    ...Object.entries(PRINCIPLE_LINKS).map(([key, title]) =>
      createSection(title, principle[key] ?? [], createLinkRow),
    ),
    ...Object.entries(LINKS).map(([kind, title]) =>
      createSection(
        title,
        principle.links.filter((link) => link[0] === kind),
        createEntityRow,
      ),
    ),
    createSection("Examples", principle.examples ?? [], (text) => createElement("p", text)),
    createSection("Community", [principle.community], createCommunityRow),
  ];
}

function describeEntity(entity) {
  const linked = (kind) =>
    pack.principles.filter((p) => p.links.some(([k, e]) => k === kind && e === entity));
  return [
    createElement("h1", entity.name),
    createElement("small", entity.kind),
    createElement("p", entity.description),
    createTruncationNote(),
    ...Object.entries(LINKS).map(([kind, title]) =>
      createSection(`${title} it`, linked(kind), createPrincipleRow),
    ),
  ];
}

function searchPack(words) {
  const matches = (...texts) => {
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const principles = pack.principles.filter((p) =>
    matches(
      p.text,
      p.id,
      p.source,
      p.section,
      ...(p.tools ?? []),
      ...p.links.map(([, entity]) => entity.name),
    ),
  );
  const communities = pack.communities.filter((c) => matches(c.title, c.rule, ...c.findings));
  const content = [
    createElement("h1", formatCount(principles.length + communities.length, "match", "matches")),
    createTruncationNote(),
    createSection("Principles", principles, createPrincipleRow),
    createSection("Communities", communities, createCommunityRow),
  ];
  return { content, found: new Set(principles) };
}

let currentCommunity = root;

function renderView() {
  const { item, describe } = views.get(location.hash) ?? { item: root, describe: describePack };
  // Selecting a principle or entity keeps the current graph if that graph contains it.
  if (item.children) currentCommunity = item;
  else if (item.community && currentCommunity !== root && !currentCommunity.members.includes(item))
    currentCommunity = item.community;

  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const { content, found } = words.length ? searchPack(words) : { content: describe(item) };
  panel.replaceChildren(...content);
  panel.scrollTop = 0;
  drawGraph(
    graph,
    currentCommunity.children.length ? currentCommunity.children : [currentCommunity],
    item,
    found,
  );
  breadcrumbs.replaceChildren();
  for (let step = currentCommunity; step; step = step.parent) {
    breadcrumbs.prepend(
      populateElement(createElement("a"), { href: step.href }, [truncate(step.title, 50)]),
    );
  }
}

function handleNavigation() {
  search.value = "";
  renderView();
}

addEventListener("hashchange", handleNavigation);
// A link to the current address fires no hashchange, and should still close the search.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === (location.hash || "#"))
    handleNavigation();
});
search.addEventListener("input", renderView);
renderView();
