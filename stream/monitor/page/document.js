// Draws the line charts of a report that is not a run's.

const UNITS = {
  number: plain,
  count: compact,
  duration,
  date: null,
  percentile: (tail) => `${Number((100 - 100 / tail).toPrecision(6))}%`,
};
const PLACES = { date: (time) => time * 1000, percentile: (percent) => 100 / (100 - percent) };

document.querySelectorAll(".chart").forEach((box, position) => {
  const { lines: given, x_unit, y_unit, log_y } = EMBEDDED[position];
  const place = PLACES[x_unit] ?? ((x) => x);
  const lines = given.map(({ label, x, y }, at) =>
    ({ label, ...strokeOf(at), points: x.map((value, row) => [place(value), y[row]]) }));
  const drawn = chart(box, lines, {
    formatX: UNITS[x_unit],
    formatY: UNITS[y_unit] ?? moment,
    logX: x_unit === "percentile",
    logY: log_y,
    fromZero: !log_y && given.every(({ y }) => y.every((value) => value >= 0)),
  });
  drawn.draw(lines);
  fillLegend(box.previousElementSibling, lines, () => drawn, (line, isHidden) => {
    line.isHidden = isHidden;
    drawn.draw(lines);
  });
});
