// Line charts, drawn by BokehJS.

const INK = "#7f899b"; // legible on a light card and on a dark one
const FONT = "system-ui, sans-serif";

Bokeh.set_log_level("warn");

class Chart {
  /**
   * `lines` each have a `label` and a `colour`. `formatX` and `formatY` spell a value; without
   * `formatX`, x is Unix time in milliseconds.
   */
  constructor(id, lines, { formatX, formatY, log = false }) {
    const figure = Bokeh.Plotting.figure({
      sizing_mode: "stretch_both",
      tools: [],
      toolbar_location: null,
      x_axis_type: formatX ? "linear" : "datetime",
      y_axis_type: log ? "log" : "linear",
      x_range: new Bokeh.DataRange1d({ range_padding: 0.01, only_visible: true }),
      y_range: new Bokeh.DataRange1d({ only_visible: true, ...(log ? {} : { start: 0 }) }),
      background_fill_color: null,
      border_fill_color: null,
      outline_line_color: null,
      min_border_right: 16,
    });
    styleAxis(figure.below[0], formatX);
    styleAxis(figure.left[0], formatY);
    figure.xgrid.grid_line_color = null;
    figure.ygrid.grid_line_color = `${INK}33`;

    const [x, y] = [{ field: "x" }, { field: "y" }];
    const source = (name) => new Bokeh.ColumnDataSource({ name, data: { x: [], y: [] } });
    this.lines = lines.map(({ label, colour }) =>
      figure.line({ x, y, source: source(label), color: colour, line_width: 1.6, line_join: "round" }));
    this.marks = lines.map(({ label, colour }) =>
      figure.scatter({ x, y, source: source(`Drift alarm, ${label}`), marker: "inverted_triangle", size: 14, fill_color: colour, line_color: "white" }));
    const spellX = formatX ?? ((time) => moment(time / 1000));
    const tooltips = ({ name, data }, { index }) =>
      element("span", `${name}: ${formatY(data.y[index])} at ${spellX(data.x[index])}`);
    const renderers = [...this.lines, ...this.marks];
    figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips, line_policy: "nearest" }));

    byId(id).replaceChildren();
    this.view = Bokeh.Plotting.show(figure, byId(id));
  }

  /** `points` and `marks` are pairs of x and y. */
  draw(line, points, marks = [], visible = true) {
    for (const [renderer, pairs] of [[this.lines[line], points], [this.marks[line], marks]]) {
      renderer.visible = visible;
      if (pairs.length || renderer.data_source.length) {
        renderer.data_source.data = {
          x: Float64Array.from(pairs, ([x]) => x),
          y: Float64Array.from(pairs, ([, y]) => y ?? NaN),
        };
      }
    }
  }

  async remove() {
    (await this.view).remove();
  }
}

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
