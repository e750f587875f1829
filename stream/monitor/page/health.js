// How the run fares: the tiles, the charts by the clock, the timings, and what gave no score.

function showTiles({ progress, models, timings, status, event_time }) {
  const { counts, elapsed } = progress;
  const isLive = status === "running";
  const latency = isLive ? progress.recent_latency : timings.end_to_end;
  const failed = Object.values(progress.failed_calls).flatMap(Object.values).reduce((sum, calls) => sum + calls, 0);
  const apart = [[counts.late, "late"], [counts.rejected, "rejected"], [failed, "failed calls"]].filter(([posts]) => posts);
  const whole = counts.total == null ? "so far" : `of ${count(counts.total)}`;
  const [day, hour] = moment(event_time).split(" ");
  const alarmed = models.filter((model) => model.alarms).length;
  const tiles = [
    ["Posts", count(counts.consumed), [whole, ...apart.map(([n, what]) => `${count(n)} ${what}`)].join(", ")],
    isLive
      ? ["Posts a second, now", rate(progress.rate), `running for ${duration(elapsed)}`]
      : ["Posts a second, whole run", rate(elapsed ? progress.timed_posts / elapsed : null), `ran for ${duration(elapsed)}`],
    ["Event time", day, hour ? `${hour} UTC` : "no post yet"],
    timings.end_to_end && [`End-to-end p99, ${isLive ? "last minute" : "whole run"}`, duration(latency.p99), `p50 ${duration(latency.p50)}`],
    counts.lag != null && ["Consumer lag", count(counts.lag), "posts"],
    ["Session starts", count(counts.session_starts), `${count(counts.consumed && (100 * counts.session_starts) / counts.consumed)}% of posts`],
    ["Drift alarms", count(models.reduce((sum, model) => sum + model.alarms, 0)), `in ${alarmed} of ${models.length} models`],
  ];
  update(byId("tiles"), ...tiles.filter(Boolean).map(([name, value, note]) =>
    element("div", element("dt", name), element("dd", value, element("small", note)))));
}

/** Drawing takes time from the run, so what is out of sight is drawn less often. */
function canWait(box) {
  const { top, bottom } = box.getBoundingClientRect();
  if (current.status === "running" && (top > innerHeight || bottom < 0) && Date.now() < box.drawnAt + 10000) return true;
  box.drawnAt = Date.now();
  return false;
}

function showTimeline({ progress: { timeline, counts }, timings }) {
  const panels = [
    ["throughput", true, { posts: "posts", session_starts: "session starts" }, { formatY: compact }],
    ["latency", timings.end_to_end, { p50: "p50", p99: "p99" }, { formatY: duration, logY: true }],
    ["lag", counts.lag != null, { lag: "lag" }, { formatY: compact }],
  ];
  for (const [id, applies, columns, options] of panels) {
    byId(id).parentElement.hidden = !applies || timeline.seconds.length < 2;
    if (byId(id).parentElement.hidden || canWait(byId(id))) continue;
    const lines = Object.entries(columns).map(([column, label], position) => ({
      label,
      ...strokeOf(position),
      points: timeline.seconds.map((x, row) => [x, timeline[column][row]]).filter(([, y]) => (options.logY ? y : y != null)),
    }));
    chart(byId(id), lines, { formatX: duration, ...options }).draw(lines);
  }
}

function showTimings({ timings, models }) {
  if (canWait(byId("timings"))) return;
  const figures = ["p50", "p99", "p99.9", "max", "mean"];
  const rows = [
    [["End to end"], timings.end_to_end],
    ...Object.entries(timings.stage_names).map(([stage, name]) => [[element("span.part", name)], timings.stages[stage]]),
    ...models.flatMap((model) => ["predict", "learn"].map((step) => [[key(model), ` ${step}`], model[step]])),
  ].filter(([, times]) => times);
  fillTable("timings", ["Time a post", ...figures], rows.map(([name, times]) =>
    [name, ...figures.map((figure) => duration(times[figure]))]));
}

function showFaults({ progress: { rejected_by_cause, failed_calls, other_records } }) {
  const rows = [
    ...Object.entries(rejected_by_cause).map(([cause, records]) => [`Rejected: ${cause}`, records]),
    ...Object.entries(failed_calls).flatMap(([model, causes]) =>
      Object.entries(causes).map(([cause, calls]) => [`Failed calls to ${model}: ${cause}`, calls])),
    ...Object.entries(other_records).map(([kind, records]) => [kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " "), records]),
  ];
  fillTable("faults", ["Kind", "Count"], rows.filter(([, n]) => n).map(([kind, n]) => [[kind], count(n)]));
}
