// The SVG graph: communities as circles, principles as dots, shared entities as labels.

const MAX_DISCS = 24,
  MAX_DOTS = 20,
  MAX_PILLS = 16;
const GOLDEN_ANGLE = 2.39996;

// Strings become text nodes, so nothing in a pack is ever parsed as markup.
function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "hue") node.style.setProperty("--hue", value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const createSvgElement = (tag, attributes, ...children) =>
  populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );

const truncate = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

function wrapInTwoLines(text, width) {
  const space = text.lastIndexOf(" ", width);
  const cut = space > 0 ? space : width;
  return text.length <= width
    ? [text]
    : [text.slice(0, cut), truncate(text.slice(cut).trim(), width)];
}

// Moves `circle` to the first position without overlap on a spiral around (x, y).
function positionCircle(circle, x, y, placed, gap) {
  for (let step = 0; ; step++) {
    circle.x = x + 1.3 * 4 * Math.sqrt(step) * Math.cos(step * GOLDEN_ANGLE);
    circle.y = y + 4 * Math.sqrt(step) * Math.sin(step * GOLDEN_ANGLE);
    const free = (other) =>
      Math.hypot(other.x - circle.x, other.y - circle.y) >= other.r + circle.r + gap;
    if (placed.every(free)) return placed.push(circle);
  }
}

function computeLayout(communities) {
  const discs = [],
    dots = [],
    uses = new Map();
  for (const community of communities.slice(0, MAX_DISCS)) {
    const members = community.members.slice(0, MAX_DOTS);
    const disc = { community, r: 84 + 30 * Math.sqrt(community.size / communities[0].size) };
    positionCircle(disc, 0, 0, discs, 46);
    members.forEach((principle, i) => {
      const distance = 12 * Math.sqrt(i + 0.3),
        angle = i * GOLDEN_ANGLE;
      const x = disc.x + 1.15 * distance * Math.cos(angle);
      const dot = {
        principle,
        hue: community.hue,
        x,
        y: disc.y + 28 + 0.85 * distance * Math.sin(angle),
      };
      dots.push(dot);
      for (const [kind, entity] of principle.links) {
        if (!uses.has(entity)) uses.set(entity, []);
        uses.get(entity).push({ dot, kind });
      }
    });
  }
  const occupied = [...discs];
  const pills = [...uses]
    .filter(([, edges]) => edges.length > 1 || dots.length <= 10)
    .sort((a, b) => b[1].length - a[1].length)
    .slice(0, MAX_PILLS)
    .map(([entity, edges]) => {
      const label = truncate(entity.name, 22),
        pill = { entity, edges, label, r: 9 + 3 * label.length };
      const mean = (axis) => edges.reduce((sum, edge) => sum + edge.dot[axis], 0) / edges.length;
      positionCircle(pill, mean("x"), mean("y"), occupied, 2);
      return pill;
    });
  return { discs, dots, pills, occupied };
}

// `selected` is the principle or entity to highlight. `found`, if given, holds the search results.
function drawGraph(svg, communities, selected, found) {
  const { discs, dots, pills, occupied } = computeLayout(communities);
  const link = (kind, item, title, hue, ...children) => {
    const faded = found && kind === "dot" && !found.has(item);
    const names = `${kind}${item === selected ? " selected" : ""}${faded ? " faded" : ""}`;
    return createSvgElement(
      "a",
      { href: item.href, class: names, hue, tabindex: -1 },
      createSvgElement("title", {}, title),
      ...children,
    );
  };
  const lines = pills.flatMap(({ entity, edges, x, y }) =>
    edges.map(({ dot, kind }) => {
      const names = kind + (selected === entity || selected === dot.principle ? " selected" : "");
      return createSvgElement("line", {
        x1: dot.x,
        y1: dot.y,
        x2: x,
        y2: y,
        hue: dot.hue,
        class: names,
      });
    }),
  );
  const circles = discs.map(({ community, x, y, r }) =>
    link(
      "disc",
      community,
      community.title,
      community.hue,
      createSvgElement("circle", { cx: x, cy: y, r }),
      ...wrapInTwoLines(community.title, Math.floor(r / 5))
        .reverse()
        .map((line, i) => createSvgElement("text", { x, y: y - 0.47 * r - 15 * i }, line)),
      createSvgElement(
        "text",
        { x, y: y - 0.47 * r + 15, class: "count" },
        community.size.toLocaleString("en"),
      ),
    ),
  );
  const points = dots.map(({ principle, hue, x, y }) =>
    link("dot", principle, principle.text, hue, createSvgElement("circle", { cx: x, cy: y, r: 7 })),
  );
  const labels = pills.map(({ entity, label, x, y, r }) =>
    link(
      "pill",
      entity,
      entity.name,
      0,
      createSvgElement("rect", { x: x - r, y: y - 10, width: 2 * r, height: 20, rx: 10 }),
      createSvgElement("text", { x, y }, label),
    ),
  );
  svg.replaceChildren(...lines, ...circles, ...points, ...labels);

  // A small graph is centred, not enlarged.
  const [[left, width], [top, height]] = ["x", "y"].map((axis) => {
    const low = Math.min(...occupied.map((c) => c[axis] - c.r)),
      high = Math.max(...occupied.map((c) => c[axis] + c.r));
    const span = Math.max(high - low + 30, 460);
    return [(low + high - span) / 2, span];
  });
  svg.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
}
