// Figures as people read them, and elements made so that users' text is only ever text.

const UNKNOWN = "–";
const COLOURS = ["#2f7ed8", "#e8801a", "#9a5fd0", "#1fa187", "#d6456b", "#9a9a12", "#6b7686"];
const DASHES = [[], [8, 4], [2, 3], [10, 3, 2, 3], [14, 8]];

const byId = (id) => document.getElementById(id);
const EMBEDDED = JSON.parse(byId("finished").textContent);

/** How the line at a position is drawn. Few colours are easy to tell apart, so dashes follow. */
const strokeOf = (position) => ({
  colour: COLOURS[position % COLOURS.length],
  dash: DASHES[Math.floor(position / COLOURS.length) % DASHES.length],
});

const known = (format) => (value) => (value == null ? UNKNOWN : format(value));

const count = known((value) => Math.round(value).toLocaleString("en-US"));
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const rate = known((value) => (value < 10 ? String(Number(value.toPrecision(2))) : count(value)));
const plain = known((value) => String(Number(value.toPrecision(4))));
const signed = known((value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2));
const score = known((value) => value.toFixed(4));
const moment = known((time) => new Date(time * 1000).toISOString().slice(0, 19).replace("T", " "));

function inUnits(units) {
  return known((value) => {
    const [size, name] = units.find(([size]) => value >= size * 0.9995) ?? units.at(-1);
    return value ? `${Number((value / size).toPrecision(3))} ${name}` : "0";
  });
}

const duration = inUnits([[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]);
const bytes = inUnits([[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);

/** `element("span.tag.hit", "text", child)`. Strings become text nodes. */
function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/** A line's label beside a sample of its stroke. It is SVG, since backgrounds are not printed. */
function key({ label, colour, dash }) {
  const [sample, line] = ["svg", "path"].map((name) => document.createElementNS("http://www.w3.org/2000/svg", name));
  Object.entries({ d: "M0 5h26", stroke: colour, "stroke-dasharray": dash.join(" ") })
    .forEach(([name, value]) => line.setAttribute(name, value));
  sample.append(line);
  return element("span.key", sample, element("bdi", label));
}

/** Each row begins with the parts of its heading. A table with no rows hides its card. */
function fillTable(id, header, rows) {
  const head = element("tr", ...header.map((title) => element("th", title)));
  const body = rows.map(([name, ...cells]) =>
    element("tr", element("th", ...name), ...cells.map((cell) => element("td", cell))));
  update(byId(id), element("thead", head), element("tbody", ...body));
  byId(id).closest(".card").hidden = !rows.length;
}

/** Replace an element's children only if they differ, so that a selection in it lasts. */
function update(parent, ...children) {
  const made = element("div", ...children).childNodes;
  const isSame = made.length === parent.childNodes.length && [...made].every((child, at) => child.isEqualNode(parent.childNodes[at]));
  if (!isSame) parent.replaceChildren(...made);
}
