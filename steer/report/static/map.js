// Every run at its parameters, coloured by a figure of the reader's choice. Failures are crosses.

const FIGURES = {
  Cost: {
    title: "core-hours",
    of: (entry) => entry.cost && entry.cost / 3600,
    ends: (hours) => duration(3600 * hours),
    note: "Cost is the core time that a run took; that of an imported run is not known.",
  },
  Uncertainty: {
    title: "± in tolerances",
    of: (entry) => entry.margin,
    note: "Uncertainty is the widest ± of a run's answers, in tolerances. That is 1 for a stopped run, and 0 for one that was simulated to its end.",
  },
  Saved: {
    title: "% saved",
    of: (entry) => (entry.status === "running" ? undefined : 100 * (entry.saved ?? 0)),
    note: "Saved is the share of a run that was not simulated.",
  },
};

/** Gives an axis, and a function from a run to its place on it. Choices are spread a little. */
function dimension(index, figure) {
  if (index === study.axes.length)
    return [{ title: figure.title }, (entry) => figure.of(entry) ?? 0];
  const { name, log, choices } = study.axes[index];
  const values = study.runs.map((entry) => entry.point[index]);
  if (!choices) {
    const place = (entry) => (typeof entry.point[index] === "number" ? entry.point[index] : null);
    return [{ title: name, log: log && extent(values)[0] > 0 }, place];
  }
  const known = [...new Set([...choices, ...values.filter((value) => value !== null).map(String)])];
  const named = known.map((text, n) => [n, clipped(text, 24)]);
  const place = (entry, n) =>
    entry.point[index] === null
      ? null
      : known.indexOf(String(entry.point[index])) + 0.4 * ((n * 0.618034) % 1) - 0.2;
  return [{ title: name, ticks: named, range: [-0.5, known.length - 0.5] }, place];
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
    box(
      "chips",
      chips(
        Object.keys(FIGURES).map((name) => [name, name]),
        choice.figure,
        pick("figure"),
      ),
    ),
    menu("Across", names, choice.x, pick("x")),
    menu("Up", [...names, FIGURES[choice.figure].title], choice.y, pick("y")),
  );
}

function drawMap() {
  if (!reveal("map", study.axes.length && study.runs.length)) return;
  const choice = mapChoice();
  const figure = FIGURES[choice.figure];
  const [[x, across], [y, up]] = [choice.x, choice.y].map((index) => dimension(index, figure));
  const radius = Math.max(2.2, Math.min(5.5, 130 / Math.sqrt(study.runs.length)));
  const most = Math.max(extent(study.runs.map(figure.of))[1], 0);
  const layer = (look, test, more) => {
    const places = [...study.runs.keys()].filter((n) => test(study.runs[n]));
    const [xs, ys] = [across, up].map((place) => places.map((n) => place(study.runs[n], n)));
    const tint = (n) =>
      `rgb(${shade("blues", Math.round((40 * figure.of(study.runs[places[n]])) / most) / 40)})`;
    const about = (n) => aboutRun(study.runs[places[n]]);
    return marks(look, xs, ys, {
      radius,
      about,
      ...(look === "tinted" && { fill: tint }),
      ...more,
    });
  };
  const known = (entry) => figure.of(entry) !== undefined;
  const layers = [
    layer("unknown", (entry) => !FILTERS.Failed(entry) && !known(entry), { radius: 0.7 * radius }),
    layer("tinted", (entry) => !FILTERS.Failed(entry) && known(entry)),
    layer("failed", FILTERS.Failed, { symbol: "cross", radius: Math.max(0.8 * radius, 3) }),
    layer("wrong", FILTERS.Wrong, { symbol: "diamond", radius: radius + 4 }),
    layer("picked", (entry) => entry.run === chosen.run, { radius: radius + 6 }),
  ];
  chart(byId("map-plot"), {
    key: `map ${choice.x} ${choice.y} ${choice.y < study.axes.length || choice.figure}`,
    height: 400,
    x,
    y,
    layers,
  });
  const names = [
    ["ring unknown", "not known"],
    null,
    ["cross failed", "failed"],
    ["diamond wrong", OUTCOMES.wrong],
    ["ring picked", "shown above"],
  ];
  const bar =
    layers[1].x.length &&
    colourBar("blues", [0, most], figure.ends ? "of core time" : figure.title, figure.ends);
  refill(
    byId("map-legend"),
    legend(
      names.filter((_, n) => layers[n].x.length),
      bar,
    ),
  );
  byId("map-note").textContent = `${figure.note} Drag to zoom, and click a run to open it.`;
}
