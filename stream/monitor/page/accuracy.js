// Who leads, the leaderboard and the curves, for the measure and the period that were chosen.

const ALSO_RANKED = ["f1@5", "mrr@10", "ndcg@10", "coverage"];
const LEAST_DRAG = 8; // pixels

/** The rows of a model's points that lie in the chosen period. */
function rowsInPeriod({ posts }) {
  const [low, high] = choices.period ?? [0, Infinity];
  return [...posts.keys()].filter((row) => low <= posts[row] && posts[row] <= high);
}

/** A model's mean of the chosen measure, over the run or the period, with what it covers. */
function figureOf({ means, total, points }) {
  if (!choices.period) return { mean: means[choices.measure], scored: total.scored };
  const rows = rowsInPeriod(points);
  const [first, last, sums] = [rows[0], rows.at(-1), points.sums[choices.measure]];
  if (rows.length < 2 || sums[first] == null) return { mean: null, scored: 0 };
  const scored = points.posts[last] - points.posts[first];
  return { mean: (sums[last] - sums[first]) / scored, scored, from: points.times[first], to: points.times[last] };
}

function showRanking({ models, measures, uncharted, by_user, status }) {
  const ranked = models.map((model) => ({ ...model, ...figureOf(model) })).sort((a, b) => (b.mean ?? -1) - (a.mean ?? -1));
  const title = measures[choices.measure];
  update(byId("verdict"), ...verdict(ranked.filter(({ mean }) => mean != null), title, status, by_user));

  const usual = ALSO_RANKED.filter((name) => name !== choices.measure).slice(0, Math.max(3 - Object.keys(uncharted).length, 0));
  const others = choices.period ? [] : [...Object.keys(uncharted), ...usual];
  fillTable(
    "leaderboard",
    ["Model", choices.period ? `${title} in the period` : title, "Behind", ...others.map((name) => measures[name] ?? uncharted[name]), by_user ? "Rolling, by post" : "Rolling", "State"],
    ranked.map((model, rank) => [
      [Object.assign(key(model), { title: model.about })],
      score(model.mean),
      rank && model.mean != null ? score(ranked[0].mean - model.mean) : "",
      ...others.map((name) => score(model.means[name])),
      score(model.rolling[choices.measure]),
      bytes(model.state_bytes),
    ]),
  );
}

function verdict([first, second], title, status, byUser) {
  if (!first) return [choices.period ? "This period holds too few posts." : `No post ${status === "running" ? "has been scored yet" : "was scored"}.`];
  const name = ({ label }) => element("b", element("bdi", label));
  const period = choices.period ? ` from ${moment(first.from)} to ${moment(first.to)}` : "";
  const average = byUser ? `, averaged by ${choices.period ? "post" : "user"}` : "";
  const over = element("small", ` over ${count(first.scored)} scored posts${period}${average}`);
  const figure = `${title} ${score(first.mean)}`;
  if (!second) return [name(first), ` has ${figure}`, over];
  if (first.scored !== second.scored) {
    return [name(first), ` has ${figure}`, over, "; ", name(second), ` has ${score(second.mean)}`, element("small", ` over ${count(second.scored)}`)];
  }
  const lead = first.mean - second.mean;
  if (lead < 0.00005) return [name(first), " and ", name(second), ` are level at ${figure}`, over];
  const share = second.mean ? ` (${rate((100 * lead) / second.mean)}%)` : "";
  return [name(first), ` leads with ${figure}, ahead of `, name(second), " by ", element("b", score(lead) + share), over];
}

/** Pairs of x and y, less the baseline's y. Where posts were not charted, the line breaks. */
function pairsOf(points, gaps, baseline) {
  const [values, byTime] = [points.rolling[choices.measure], byId("axis").value === "times"];
  return rowsInPeriod(points).flatMap((row, at, rows) => {
    const posts = points.posts[row];
    const x = byTime ? points.times[row] * 1000 : posts;
    const subtracted = baseline ? baseline(posts) : 0;
    const pair = [x, values[row] == null || subtracted == null ? null : values[row] - subtracted, posts];
    const followsGap = at && gaps.some(([start, end]) => points.posts[rows[at - 1]] <= start && end < posts);
    return followsGap ? [[x, null, posts], pair] : [pair];
  });
}

function showCurves({ models, measures, window, by_user }) {
  // Held-out posts are all scored at one event time, which leaves nothing to draw along.
  const { posts, times } = models[0].points;
  byId("axis").disabled = times.length > 10 && times[0] === times.at(-1);
  byId("axis").value = byId("axis").disabled ? "posts" : choices.axis;
  const byTime = byId("axis").value === "times";

  const base = models.find(({ label }) => label === choices.baseline);
  const baseValues = new Map(base?.points.posts.map((n, row) => [n, base.points.rolling[choices.measure][row]]));
  const baseline = base && ((n) => baseValues.get(n));
  // A mean of the first few posts can be anything, and would set the scale.
  const isSettled = ([, , n]) => choices.period || n >= Math.min(50, posts.at(-1) / 10);
  const lines = models.map((model) => ({
    ...model,
    points: pairsOf(model.points, model.gaps, baseline).filter(isSettled),
    marks: base ? [] : pairsOf(model.marks, []),
  }));
  const options = { formatX: byTime ? null : compact, formatY: (y) => plain(Number(y.toFixed(5))), fromZero: !base && !choices.period };
  chart(byId("accuracy"), models, options, [byTime, options.fromZero]).draw(lines);
  update(byId("curves-title"), `Rolling ${measures[choices.measure]}${base ? ` minus ${base.label}’s` : ""}`, element("small", ` last ${window}${by_user ? ", averaged by post" : ""}`));

  const [low, high] = choices.period ?? [0, Infinity];
  const percent = (n) => Math.min((100 * n) / (posts.at(-1) || 1), 100);
  if (!byId("period").contains(document.activeElement) || !choices.period) {
    [byId("from").value, byId("to").value] = [percent(low), percent(high)];
  }
  byId("whole").disabled = !choices.period;
}

function showAlarms({ models }) {
  const alarms = models.flatMap((model) => model.marks.posts.map((posts, row) => ({ model, posts, time: model.marks.times[row] })));
  const rows = alarms.sort((a, b) => b.posts - a.posts).slice(0, 200).map(({ model, posts, time }) => [[key(model)], moment(time), count(posts)]);
  fillTable("alarms", ["Model", "Event time (UTC)", "Posts scored"], rows);
}

/** The controls are made once for a run, so that focus is not lost. */
function makeControls({ models, measures }) {
  byId("measure").replaceChildren(...Object.entries(measures).map(([name, title]) => new Option(title, name)));
  byId("measure").value = choices.measure;
  byId("baseline").replaceChildren(new Option("no baseline", ""), ...models.map(({ label }) => new Option(`minus ${label}`, label)));
  byId("baseline").hidden = models.length < 2;
  fillLegend(byId("legend"), models, () => charts.get(byId("accuracy")), ({ label }, isHidden) => {
    choices.hidden[isHidden ? "add" : "delete"](label);
    choose({});
  });
}

for (const name of ["measure", "baseline", "axis"]) {
  byId(name).onchange = ({ target }) => choose({ [name]: target.value });
}
byId("whole").onclick = () => choose({ period: null });
byId("from").onchange = byId("to").onchange = () => {
  const [low, high] = [byId("from").valueAsNumber, byId("to").valueAsNumber].sort((a, b) => a - b);
  const scored = current.models[0].total.scored;
  const end = high === 100 ? Number.MAX_SAFE_INTEGER : Math.ceil((high * scored) / 100); // it follows a live run
  choose({ period: low === 0 && high === 100 ? null : [Math.floor((low * scored) / 100), end] });
};

byId("accuracy").onpointerdown = ({ currentTarget: box, clientX: start, pointerId, button }) => {
  if (button) return;
  const band = element("div.band");
  box.setPointerCapture(pointerId);
  box.onpointermove = ({ clientX }) => {
    const left = Math.min(start, clientX) - box.getBoundingClientRect().left;
    Object.assign(band.style, { left: `${left}px`, width: `${Math.abs(clientX - start)}px` });
    box.prepend(band);
  };
  box.onpointerup = box.onpointercancel = ({ type, clientX }) => {
    band.remove();
    box.onpointermove = box.onpointerup = box.onpointercancel = null;
    if (type !== "pointerup" || Math.abs(clientX - start) < LEAST_DRAG) return;
    const [low, high] = [Math.min(start, clientX), Math.max(start, clientX)].map((x) => charts.get(box).xAt(x));
    const inside = pairsOf(current.models[0].points, []).filter(([x]) => low <= x && x <= high);
    if (inside.length > 1) choose({ period: [inside[0][2], inside.at(-1)[2]] });
  };
};
