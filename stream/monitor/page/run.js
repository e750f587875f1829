// Puts a run on the page: once for a report, or each time that the server sends it.

const SILENT_MILLISECONDS = 10000;
const QUIET_SECONDS = 5; // without a heartbeat, after which the run is not called live
const STATUSES = {
  preparing: "Compiling the models",
  running: "Live",
  stalled: "Stalled",
  finished: "The run has ended",
  interrupted: "The run has ended: interrupted",
  failed: "The run has failed",
  lost: "Connection lost",
};

/** What the viewer has chosen. `period` is a pair of numbers of posts scored. */
const choices = { measure: "", axis: "times", token: new URLSearchParams(location.search).get("token") ?? "" };
let current = null;
let events = null;

function choose(changes) {
  Object.assign(choices, changes);
  if (!EMBEDDED && ("measure" in changes || "period" in changes)) follow();
  show(current);
}

function showStatus(status, problem = "") {
  if (byId("status").className !== status) {
    Object.assign(byId("status"), { className: status, textContent: STATUSES[status] });
  }
  update(byId("problem"), ...(problem ? [problem] : []));
  byId("preparing").hidden = status !== "preparing";
}

function showState({ status, error, progress }) {
  if (status !== "running") showStatus(status, error);
  else if (progress.stall) showStatus("stalled", `${progress.stall[0]} has not answered for ${duration(Math.round(progress.stall[1]))}.`);
  else if (progress.heartbeat_age < QUIET_SECONDS) showStatus(status);
  else showStatus("stalled", `No post has been finished for ${duration(Math.round(progress.heartbeat_age))}: the run waits for its input, its output or a long round.`);
}

function showHeader({ data, partitions, synthetic, status, progress: { counts }, caveats, models }) {
  document.title = `${data} · tagstream`;
  update(byId("data"), data + (partitions ? `, partitions ${partitions.join(", ") || "none"}` : ""));
  byId("synthetic").hidden = !synthetic;
  byId("progress").hidden = status !== "running" || !counts.total;
  byId("progress").value = counts.consumed / (counts.total || Infinity);
  const gaps = models[0].gaps.map(([start, end]) =>
    `The charts, timings and alarms lack scored posts ${count(start + 1)} to ${count(end)}: the run was resumed from a checkpoint without their curves. The means hold them.`);
  const joined = models.filter(({ joined_after }) => joined_after).map(({ label, joined_after }) =>
    `${label} joined after ${count(joined_after)} scored posts, so its means are of other posts. Zoom into the period since then to compare.`);
  update(byId("caveats"), ...[...caveats, ...gaps, ...joined].map((caveat) => element("li", caveat)));
}

/** Nothing that was held, hidden or zoomed into carries over to another run. */
function begin(run) {
  const wasZoomed = Boolean(choices.period);
  Object.assign(choices, { run: run.run, measure: run.measure, baseline: "", period: null, hidden: new Set() });
  shownPosts = null;
  byId("hold").ariaPressed = "false";
  document.querySelectorAll(".chart, #timings").forEach((box) => delete box.drawnAt);
  makeControls(run);
  if (wasZoomed) follow();
}

function show(run) {
  current = run;
  document.querySelector("main").hidden = !run.models?.length;
  if (!run.models?.length) {
    byId("data").replaceChildren();
    byId("synthetic").hidden = byId("progress").hidden = true;
    return;
  }
  run.models.forEach((model, position) => Object.assign(model, strokeOf(position)));
  if (run.run !== choices.run) begin(run);
  run.models.forEach((model) => (model.isHidden = choices.hidden.has(model.label)));
  // A message has the curves of one measure, and the server may be gone before it sends another's.
  if (choices.measure in run.models[0].rolling) [showRanking, showCurves].forEach((part) => part(run));
  [showHeader, showTiles, showPosts, showTrying, showAlarms, showFaults, showTimeline, showTimings].forEach((part) => part(run));
}

/** The browser reconnects by itself, so the next run on this port is picked up. */
function follow() {
  events?.close();
  const { measure, period, token } = choices;
  events = new EventSource(`events?${new URLSearchParams({ measure, period: period?.join("-") ?? "", token })}`);
  let before;
  const lose = () => ["running", "preparing"].includes(current?.status ?? "running") && showStatus("lost");
  events.onerror = () => {
    lose();
    byId("measure").disabled = true;
    if (current?.models) choices.measure = byId("measure").value = current.measure;
  };
  events.onmessage = ({ data }) => {
    clearTimeout(follow.watchdog);
    follow.watchdog = setTimeout(lose, SILENT_MILLISECONDS);
    byId("measure").disabled = false;
    const run = JSON.parse(data);
    showState(run);
    if (document.hidden) current = run;
    else if (data !== before) show(run);
    before = data;
  };
}

if (EMBEDDED) {
  showState(EMBEDDED);
  show(EMBEDDED);
} else {
  document.onvisibilitychange = () => document.hidden || !current || show(current);
  follow();
}
