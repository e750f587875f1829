// The parts of the page that are text: tiles, tables and posts.

const STAGES = {
  replayer: "replayer lateness",
  transit: "transit and queueing",
  models: "model time",
};

function fillTable(id, header, rows) {
  const head = element("tr", ...header.map((title) => element("th", title)));
  const body = rows.map(([name, ...cells]) =>
    element("tr", element("th", ...name), ...cells.map((cell) => element("td", cell))));
  byId(id).replaceChildren(element("thead", head), element("tbody", ...body));
}

/** The rate at which a count in the pulse grew, between two of its rows. */
function rateOf(pulse, column, from, to) {
  const seconds = pulse.seconds[to] - pulse.seconds[from];
  return seconds > 0 ? (pulse[column][to] - pulse[column][from]) / seconds : null;
}

function showTiles({ counts, pulse, models, timings, status, elapsed, event_time }) {
  const last = pulse.seconds.length - 1;
  const isLive = status === "running";
  const rate = rateOf(pulse, "posts", isLive ? Math.max(last - 4, 0) : 0, last);
  const latency = isLive ? { p50: pulse.p50[last], p99: pulse.p99[last] } : timings.end_to_end;
  const apart = [[counts.late, "late"], [counts.rejected, "rejected"]].filter(([posts]) => posts);
  const whole = counts.total == null ? "so far" : `of ${count(counts.total)}`;
  const [day, hour] = moment(event_time).split(" ");
  const share = counts.consumed && (100 * counts.session_starts) / counts.consumed;
  const alarmed = models.filter((model) => model.alarms).length;
  const tiles = [
    ["Posts", count(counts.consumed), [whole, ...apart.map(([n, what]) => `${count(n)} ${what}`)].join(", ")],
    ["Posts a second", count(rate), `${isLive ? "running for" : "ran for"} ${duration(elapsed)}`],
    ["Event time", day, hour ? `${hour} UTC` : "no post yet"],
    ["End-to-end p99", duration(latency?.p99), timings.end_to_end ? `p50 ${duration(latency.p50)}` : "needs a paced replay"],
    ["Consumer lag", count(counts.lag), counts.lag == null ? "no Kafka in this run" : "posts"],
    ["Session starts", count(counts.session_starts), `${count(share)}% of posts`],
    ["Drift alarms", count(models.reduce((sum, model) => sum + model.alarms, 0)), `in ${alarmed} of ${models.length} models`],
  ];
  byId("tiles").replaceChildren(...tiles.map(([name, value, note]) =>
    element("div", element("dt", name), element("dd", value, element("small", note)))));
}

function showLeaderboard(models) {
  const ranked = models.toSorted((a, b) => (b.total["f1@5"] ?? 0) - (a.total["f1@5"] ?? 0));
  fillTable(
    "leaderboard",
    ["Model", "F1@5", "MRR@10", "MAP@10", "nDCG@10", "Coverage", "Rolling F1@5", "Scored", "Drift alarms", "State"],
    ranked.map((model) => [
      [key(model), element("small", model.about)],
      ...["f1@5", "mrr@10", "map@10", "ndcg@10", "coverage"].map((name) => score(model.total[name])),
      score(model.rolling["f1@5"]),
      count(model.total.scored),
      count(model.alarms),
      bytes(model.state_bytes),
    ]),
  );
}

function showTimings({ timings, models }) {
  const figures = ["p50", "p99", "p99.9", "max", "mean"];
  const rows = [
    [["End to end"], timings.end_to_end],
    ...Object.entries(STAGES).map(([stage, name]) => [[element("span.part", name)], timings.stages[stage]]),
    ...models.flatMap((model) => ["predict", "learn"].map((step) => [[key(model), ` ${step}`], model[step]])),
  ].filter(([, times]) => times);
  fillTable("timings", ["Time a post", ...figures], rows.map(([name, times]) =>
    [name, ...figures.map((figure) => duration(times[figure]))]));
}

function showPosts(posts, models) {
  const tags = (made) => element("div.tags", ...(made.length ? made : [element("small", "nothing")]));
  byId("posts").replaceChildren(...posts.map((post) => {
    const chosen = post.tags.map((tag) => element("span.tag.chosen", tag));
    if (post.more_tags) chosen.push(element("small", `and ${post.more_tags} more`));
    const answers = models.flatMap((model, position) => model.isHidden ? [] : [
      key(model),
      tags(post.recommended[position].map(({ tag, hit }) => element(hit ? "span.tag.hit" : "span.tag", tag))),
    ]);
    const session = post.began_session ? " · starts a session" : "";
    return element(
      "li",
      element("div.title", post.title),
      element("small.byline", element("bdi", post.user), ` · ${moment(post.time)}${session}`),
      element("div.answers", element("small", "author"), tags(chosen), ...answers),
    );
  }));
}
