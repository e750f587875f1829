// Line charts, drawn by BokehJS.

const INK = "#7f899b"; // legible on a light card and on a dark one
const FONT = "system-ui, sans-serif";
const FEW_POINTS = 30; // each gets a dot, since a line of one point cannot be seen
const charts = new Map();

Bokeh.set_log_level("error"); // it warns of a chart that has no points yet

/** The chart in an element. It is made anew when its lines or its `variant` change. */
function chart(box, lines, options, variant = "") {
  const identity = JSON.stringify([variant, lines.map(({ label }) => label)]);
  if (charts.get(box)?.identity !== identity) {
    charts.get(box)?.remove();
    charts.set(box, Object.assign(new Chart(box, lines, options), { identity }));
  }
  return charts.get(box);
}

class Chart {
  /**
   * `lines` each have a `label`, a `colour` and a `dash`. `formatX` and `formatY` spell a value;
   * without `formatX`, x is Unix time in milliseconds.
   */
  constructor(box, lines, { formatX, formatY, logX = false, logY = false, fromZero = !logY }) {
    const figure = Bokeh.Plotting.figure({
      sizing_mode: "stretch_both",
      tools: [],
      toolbar_location: null,
      x_axis_type: logX ? "log" : formatX ? "linear" : "datetime",
      y_axis_type: logY ? "log" : "linear",
      x_range: new Bokeh.DataRange1d({ range_padding: 0.01, only_visible: true }),
      y_range: new Bokeh.DataRange1d({ only_visible: true, ...(fromZero ? { start: 0 } : {}) }),
      background_fill_color: null,
      border_fill_color: null,
      outline_line_color: null,
      min_border_right: 20,
    });
    styleAxis(figure.below[0], formatX);
    styleAxis(figure.left[0], formatY);
    figure.xgrid.grid_line_color = null;
    figure.ygrid.grid_line_color = `${INK}33`;

    const [x, y] = [{ field: "x" }, { field: "y" }];
    const source = (name, more) => new Bokeh.ColumnDataSource({ name, data: { x: [], y: [], ...more } });
    this.lines = lines.map(({ label, colour, dash }) =>
      figure.line({ x, y, source: source(label), color: colour, line_dash: dash, line_width: 1.6, line_join: "round" }));
    const scatter = (look) =>
      figure.scatter({ x, y, source: source(null, { colour: [], label: [] }), fill_color: { field: "colour" }, ...look });
    this.dots = scatter({ size: 5, line_color: null });
    this.marks = scatter({ marker: "inverted_triangle", size: 14, line_color: "white" });
    const spellX = formatX ?? ((time) => moment(time / 1000));
    const tooltips = ({ name, data }, { index }) =>
      element("span", `${name ?? `Drift alarm, ${data.label[index]}`}: ${formatY(data.y[index])} at ${spellX(data.x[index])}`);
    figure.add_tools(new Bokeh.HoverTool({ renderers: [...this.lines, this.marks], tooltips, line_policy: "nearest" }));

    box.replaceChildren(element("div.plot"), element("img.print"));
    this.box = box;
    this.shown = Bokeh.Plotting.show(figure, box.firstChild).then((view) => (this.view = view));
  }

  /** `lines` are as at first, now with `points` and perhaps `marks`, which are pairs of x and y. */
  draw(lines) {
    const columns = (pairs) => ({
      x: Float64Array.from(pairs, ([x]) => x),
      y: Float64Array.from(pairs, ([, y]) => y ?? NaN),
    });
    lines.forEach(({ points, isHidden }, at) => {
      this.lines[at].visible = !isHidden;
      if (!isHidden) this.lines[at].data_source.data = columns(points);
    });
    const dotsOf = ({ points }) => (points.length <= FEW_POINTS ? points : []);
    for (const [renderer, pairsOf] of [[this.dots, dotsOf], [this.marks, ({ marks }) => marks ?? []]]) {
      const rows = lines.flatMap((line) => (line.isHidden ? [] : pairsOf(line).map(([x, y]) => [x, y, line])));
      if (rows.length || renderer.data_source.length) {
        const [colour, label] = ["colour", "label"].map((name) => rows.map((row) => row[2][name]));
        renderer.data_source.data = { ...columns(rows), colour, label };
      }
    }
  }

  /** Bring one line out among the others or, with `null`, none. */
  highlight(position) {
    this.lines.forEach(({ glyph }, at) =>
      glyph.setv({ line_alpha: position == null || at === position ? 1 : 0.15, line_width: at === position ? 2.4 : 1.6 }));
  }

  /** The x at a pointer's place in the window. */
  xAt(clientX) {
    return this.view.frame.x_scale.invert(clientX - this.box.getBoundingClientRect().left);
  }

  async remove() {
    (await this.shown).remove();
  }
}

/** A button for each line, to hide it. Pointing at one brings its line out. */
function fillLegend(legend, lines, drawn, toggle) {
  legend.replaceChildren(...lines.map((line, position) => {
    const button = Object.assign(element("button", key(line)), { title: "Show or hide", ariaPressed: "true" });
    button.onclick = () => {
      button.ariaPressed = String(button.ariaPressed === "false");
      drawn().highlight(null);
      toggle(line, button.ariaPressed === "false");
    };
    button.onpointerenter = button.onfocus = () => button.ariaPressed === "true" && drawn().highlight(position);
    button.onpointerleave = button.onblur = () => drawn().highlight(null);
    return button;
  }));
}

// A canvas is not laid out anew for paper, so a picture of it is printed in its place.
addEventListener("beforeprint", () => charts.forEach(({ box, view }) => {
  if (view && box.offsetWidth) box.lastChild.src = view.export().canvas.toDataURL();
}));

function styleAxis(axis, format) {
  axis.setv({
    axis_line_color: null,
    major_tick_line_color: null,
    minor_tick_line_color: null,
    major_tick_out: 0,
    major_label_text_color: INK,
    major_label_text_font: FONT,
    major_label_text_font_size: "11px",
  });
  axis.ticker.desired_num_ticks = 4;
  if (format) {
    axis.formatter = new Bokeh.BasicTickFormatter();
    axis.formatter.doFormat = (ticks) => ticks.map((tick) => format(tick));
  }
}
