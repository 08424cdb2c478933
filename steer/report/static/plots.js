// One look for all plots.

const pageStyle = getComputedStyle(document.body);
const colour = (name) => pageStyle.getPropertyValue(`--${name}`).trim();

const SEQUENTIAL = "Viridis";
const LOW_TO_HIGH = [[0, "#bcd9f0"], [0.5, "#3f8fd0"], [1, "#0b2c55"]];
const DIVERGING = [[0, "#2166ac"], [0.5, "#f7f7f7"], [1, "#b2182b"]];

function axis(title, more = {}) {
  return {
    title: { text: plain(clipped(title, 60)), standoff: 6, font: { size: 12 } },
    gridcolor: colour("grid"),
    linecolor: colour("line"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    ...more,
  };
}

/** Ticks at 1, 2 and 5, written out, unless the values span so much that decades will do. */
function logAxis(title, values, more = {}) {
  const [low, high] = extent(values.filter((value) => value > 0));
  const steps = high > 100 * low ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)) - 1; power <= Math.log10(high) + 1; power++) {
    ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
  }
  const labelled = { tickvals: ticks, ticktext: ticks.map((tick) => number(tick)) };
  return axis(title, { type: "log", ...(high > 4 * low && ticks.length < 14 && labelled), ...more });
}

function draw(plot, traces, layout) {
  const look = {
    font: { family: pageStyle.fontFamily, size: 11.5, color: colour("soft") },
    margin: { l: 56, r: 10, t: 10, b: 36 },
    hoverlabel: { bgcolor: "white", bordercolor: colour("line"), font: { color: colour("ink") } },
    hovermode: "closest",
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    modebar: { bgcolor: "#ffffffcc", color: colour("completed"), activecolor: colour("ink") },
    uirevision: "kept", // the reader's zoom
  };
  plot.style.height = `${layout.height}px`;
  return Plotly.react(plot, traces, { ...look, ...layout }, {
    responsive: true,
    displaylogo: false,
    showTips: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]],
  });
}

/** Plotly keeps a plot alive until it is told otherwise. */
function refill(parent, ...children) {
  parent.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  parent.replaceChildren(...children.flat().filter(Boolean));
}

function rule(where, value, more = {}) {
  const across = where === "x" ? { yref: "paper", y0: 0, y1: 1 } : { xref: "paper", x0: 0, x1: 1 };
  const line = { color: colour("allowed"), width: 1.5, dash: "dot", ...more };
  return { type: "line", [`${where}0`]: value, [`${where}1`]: value, ...across, line };
}

function caption(text, place) {
  return { text: plain(text), showarrow: false, font: { size: 11.5 }, ...place };
}

function hoverText(entry) {
  const settings = study.axes.slice(0, 8).map((one, n) => `${one.name} = ${number(entry.point[n])}`);
  const cost = entry.cost ? `${span(entry.cost)} of core time` : "";
  const lines = [entry.run, standing(entry), ...settings, cost].filter(Boolean);
  return lines.map((line) => plain(clipped(line, 70))).join("<br>");
}

/** A click on a mark whose customdata is a run's place opens that run. */
function opensRuns(plot) {
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({ points }) => {
    select(study.runs[points[0].customdata].run);
    byId("runs").scrollIntoView();
  });
}
