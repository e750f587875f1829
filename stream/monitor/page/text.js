// Figures as people read them, and elements made so that users' text is only ever text.

const UNKNOWN = "–";
const COLOURS = [
  "#2f7ed8", "#e8801a", "#9a5fd0", "#1fa187", "#d6456b",
  "#a08c1a", "#22a7c9", "#9c6b4f", "#d873c0", "#7b8794",
];

const byId = (id) => document.getElementById(id);
const colourOf = (position) => COLOURS[position % COLOURS.length];
const known = (format) => (value) => (value == null ? UNKNOWN : format(value));

const count = known((value) => Math.round(value).toLocaleString("en-US"));
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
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

/** A model's name beside its colour. */
function key(model) {
  const made = element("span.key", model.label);
  made.style.setProperty("--colour", model.colour);
  return made;
}
