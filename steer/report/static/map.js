// Every run at its parameters, coloured by a figure of the reader's choice. Failures are crosses.

const FIGURES = {
  Cost: {
    title: "core seconds",
    of: (entry) => entry.cost,
    note: "Cost is the core time that a run took; that of an imported run is not known.",
  },
  Uncertainty: {
    title: "± in tolerances",
    of: (entry) => entry.uncertainty,
    note: "Uncertainty is the widest ± of a run's answers, in tolerances. A run that was simulated to its end has none.",
  },
  Saved: {
    title: "% saved",
    of: (entry) => (entry.status === "running" ? undefined : 100 * (entry.saved ?? 0)),
    note: "Saved is the share of a run that was not simulated.",
  },
};

/** Gives an axis, and a function from a run to its place on it. Choices are spread a little. */
function dimension(index, figure) {
  if (index === study.axes.length) return [axis(figure.title), (entry) => figure.of(entry) ?? 0];
  const { name, log, choices } = study.axes[index];
  const values = study.runs.map((entry) => entry.point[index]);
  if (!choices) {
    const place = (entry) => (typeof entry.point[index] === "number" ? entry.point[index] : null);
    return [log ? logAxis(name, values) : axis(name, { type: "linear" }), place];
  }
  const known = [...new Set([...choices, ...values.filter((value) => value !== null).map(String)])];
  const ticks = { tickvals: known.map((_, n) => n), ticktext: known.map((text) => plain(clipped(text, 24))) };
  const place = (entry, n) =>
    entry.point[index] === null ? null : known.indexOf(String(entry.point[index])) + 0.4 * ((n * 0.618034) % 1) - 0.2;
  return [axis(name, { type: "linear", ...ticks, range: [-0.5, known.length - 0.5] }), place];
}

function mapChoice() {
  const count = study.axes.length;
  const { x = 0, y = 1, figure = "Cost" } = chosen.map;
  return { x: Math.min(x, count - 1), y: Math.min(y, count), figure };
}

function drawMapControls() {
  const choice = mapChoice();
  const names = study.axes.map((one) => clipped(one.name, 40));
  const pick = (key) => (value) => {
    chosen.map[key] = value;
    drawMapControls();
    drawMap();
  };
  byId("map-controls").replaceChildren(
    box("chips", chips(Object.keys(FIGURES).map((name) => [name, name]), choice.figure, pick("figure"))),
    menu("Across", names, choice.x, pick("x")),
    menu("Up", [...names, FIGURES[choice.figure].title], choice.y, pick("y")),
  );
}

function drawMap() {
  if (!reveal("map", study.axes.length && study.runs.length)) return;
  const choice = mapChoice();
  const figure = FIGURES[choice.figure];
  const [[xaxis, across], [yaxis, up]] = [choice.x, choice.y].map((index) => dimension(index, figure));
  const size = Math.max(4, Math.min(11, 260 / Math.sqrt(study.runs.length)));
  const marks = (name, test, marker) => {
    const places = [...study.runs.keys()].filter((n) => test(study.runs[n]));
    const each = (value) => places.map((n) => value(study.runs[n], n));
    const [x, y, hovertext] = [across, up, hoverText].map(each);
    return { name, x, y, hovertext, customdata: places, mode: "markers", hoverinfo: "text", marker: { size, ...marker(each) } };
  };
  const failed = (entry) => entry.status === "failed";
  const known = (entry) => figure.of(entry) !== undefined;
  const colorbar = { title: { text: figure.title, side: "right" }, thickness: 10, outlinewidth: 0 };
  const traces = [
    marks("not known", (entry) => !failed(entry) && !known(entry), () => ({ symbol: "circle-open", color: colour("completed") })),
    marks("runs", (entry) => !failed(entry) && known(entry), (each) => {
      const color = each(figure.of);
      return { color, cmin: 0, cmax: Math.max(extent(color)[1], 0) || 1, colorscale: LOW_TO_HIGH, colorbar };
    }),
    marks("failed", failed, () => ({ symbol: "x", size: size + 1, color: colour("failed") })),
    marks("wrong forecast", (entry) => entry.outcome === "wrong", () => ({ symbol: "diamond-open", size: size + 7, color: colour("wrong") })),
  ].filter((one) => one.x.length);
  const layout = { height: 420, xaxis, yaxis, showlegend: true, uirevision: JSON.stringify(choice) };
  const plot = byId("map-plot");
  const ring = { symbol: "circle-open", size: size + 11, color: colour("forecast"), line: { width: 2 } };
  draw(plot, [...traces, marks("shown above", (entry) => entry.run === chosen.run, () => ring)], layout);
  opensRuns(plot);
  byId("map-note").textContent = `${figure.note} Click a run to open it.`;
}

let mapIsDue = 0;

/** A large map takes a while, so it waits until the reader has stopped stepping through runs. */
function markOnMap() {
  clearTimeout(mapIsDue);
  mapIsDue = setTimeout(drawMap, 400);
}
