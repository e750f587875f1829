// Puts a run on the page: once for a report, or each time that the server sends it.

const SILENT_MILLISECONDS = 10000;
const STATUSES = {
  waiting: "Preparing the models",
  running: "Live",
  finished: "The run has ended",
  interrupted: "The run has ended: interrupted",
  failed: "The run has failed",
  lost: "Connection lost",
};

const charts = new Map();
const hiddenModels = new Set();
let current = null;
let wantedAxis = "time";

/** The chart in an element. It is made anew when its lines or its `variant` change. */
function chart(id, lines, options, variant = "") {
  const identity = JSON.stringify([variant, lines.map(({ label }) => label)]);
  if (charts.get(id)?.identity !== identity) {
    charts.get(id)?.remove();
    charts.set(id, Object.assign(new Chart(id, lines, options), { identity }));
  }
  return charts.get(id);
}

function showCurves(models) {
  // Held-out posts are all scored at one event time, which leaves nothing to draw along.
  const drawn = models[0]?.points ?? [];
  const [first, last] = [drawn[0], drawn.at(-1)];
  byId("axis").disabled = drawn.length > 10 && first[1] === last[1];
  byId("axis").value = byId("axis").disabled ? "posts" : wantedAxis;
  const byTime = byId("axis").value === "time";
  // A mean of the first few posts can be anything, and would set the scale.
  const isSettled = ([posts]) => posts >= Math.min(50, (last?.[0] ?? 0) / 10);
  const options = { formatX: byTime ? null : compact, formatY: (y) => String(Number(y.toFixed(4))) };
  for (const [id, column] of [["f1", 2], ["mrr", 3]]) {
    const pair = (point) => [byTime ? point[1] * 1000 : point[0], point[column]];
    const curves = chart(id, models, options, byTime);
    models.forEach(({ points, marks, isHidden }, line) =>
      curves.draw(line, points.filter(isSettled).map(pair), id === "f1" ? marks.map(pair) : [], !isHidden));
  }
}

/** Drawing takes time from the run, so a chart that is out of sight is drawn less often. */
function canWait(box) {
  const { top, bottom } = box.getBoundingClientRect();
  if ((top > innerHeight || bottom < 0) && Date.now() < box.drawnAt + 5000) return true;
  box.drawnAt = Date.now();
  return false;
}

function showPulse({ pulse, counts, timings, status }) {
  const levels = (column) => pulse.seconds.map((x, row) => [x, pulse[column][row]]);
  const rates = (column) => pulse.seconds.map((x, row) => [x, rateOf(pulse, column, row - 1, row)]);
  const panels = [
    ["throughput", pulse.seconds.length > 2, { posts: "posts", session_starts: "session starts" }, rates, { formatY: compact }],
    ["latency", timings.end_to_end, { p50: "p50", p99: "p99" }, levels, { formatY: duration, log: true }],
    ["lag", counts.lag != null, { lag: "lag" }, levels, { formatY: compact }],
  ];
  for (const [id, applies, columns, points, options] of panels) {
    byId(id).parentElement.hidden = !applies;
    if (!applies || (status === "running" && canWait(byId(id)))) continue;
    const lines = Object.values(columns).map((label, line) => ({ label, colour: colourOf(line) }));
    const drawn = chart(id, lines, { formatX: duration, ...options });
    Object.keys(columns).forEach((column, line) => drawn.draw(line, points(column)));
  }
}

/** The buttons are kept while the models are the same, so that focus is not lost. */
function showLegend(models) {
  const legend = byId("legend");
  if (legend.textContent === models.map(({ label }) => label).join("")) return;
  legend.replaceChildren(...models.map((model) => {
    const button = element("button", key(model));
    button.title = "Show or hide";
    button.ariaPressed = String(!model.isHidden);
    button.onclick = () => {
      if (!hiddenModels.delete(model.label)) hiddenModels.add(model.label);
      button.ariaPressed = String(!hiddenModels.has(model.label));
      show(current);
    };
    return button;
  }));
}

function showStatus(status) {
  if (byId("status").className !== status) {
    Object.assign(byId("status"), { className: status, textContent: STATUSES[status] });
  }
}

function showHeader(run) {
  const share = run.partitions ? `, partitions ${run.partitions.join(", ") || "none"}` : "";
  document.title = `${run.data} · tagstream`;
  byId("data").textContent = run.data + share;
  byId("synthetic").hidden = !run.synthetic;
  byId("progress").hidden = run.status !== "running" || !run.counts.total;
  byId("progress").value = run.counts.consumed / (run.counts.total || Infinity);
  byId("caveats").replaceChildren(...run.caveats.map((caveat) => element("li", caveat)));
  document.querySelector(".window").textContent = run.window;
}

function show(run) {
  current = run;
  document.querySelector("main").hidden = !run;
  if (!run) return;
  run.models.forEach((model, position) =>
    Object.assign(model, { colour: colourOf(position), isHidden: hiddenModels.has(model.label) }));
  showHeader(run);
  showTiles(run);
  showLegend(run.models);
  showCurves(run.models);
  showLeaderboard(run.models);
  showPulse(run);
  showTimings(run);
  if (byId("hold").ariaPressed === "false") showPosts(run.latest, run.models);
}

function showReport(run) {
  showStatus(run.status);
  show(run);
  byId("hold").hidden = true;
  byId("record").parentElement.hidden = false;
  byId("record").append(...Object.entries(run.record).flatMap(([name, value]) =>
    [element("dt", name), element("dd", value)]));
}

/** The browser reconnects by itself, so a run that is stopped and resumed is picked up again. */
function follow() {
  const events = new EventSource("events");
  let watchdog;
  const lose = () => (current?.status ?? "running") === "running" && showStatus("lost");
  events.onerror = lose;
  events.addEventListener("goodbye", () => current?.status === "finished" && events.close());
  events.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, SILENT_MILLISECONDS);
    const run = JSON.parse(data);
    const isSame = run && run.status !== "running" && run.elapsed === current?.elapsed && run.status === current.status;
    showStatus(run?.status ?? "waiting");
    if (document.hidden) current = run;
    else if (!isSame) show(run);
  };
  document.onvisibilitychange = () => document.hidden || show(current);
}

byId("axis").onchange = ({ target }) => {
  wantedAxis = target.value;
  show(current);
};
byId("hold").onclick = ({ target }) => {
  target.ariaPressed = String(target.ariaPressed === "false");
  show(current);
};

const finished = JSON.parse(byId("finished").textContent);
if (finished) showReport(finished);
else follow();
