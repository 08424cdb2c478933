// A field's frames under a time slider. What is forecast is always dashed, and named so.

function cells(picture, film) {
  const [rows, columns] = film.shape;
  const step = (picture.high - picture.low) / film.levels;
  const value = (level) => (level < 0 ? null : picture.low + level * step);
  const cut = (row) => picture.levels.slice(row * columns, (row + 1) * columns).map(value);
  return Array.from({ length: rows }, (_, row) => cut(row));
}

/** One scale for all times, so that colours can be compared as the slider moves. */
function scaleOf(film, parts) {
  const drawn = film.frames.flatMap((frame) => parts.map((part) => frame[part])).filter(Boolean);
  return extent(drawn.flatMap((one) => (Array.isArray(one) ? extent(one) : [one.low, one.high])));
}

function drawPicture(plot, picture, film, [zmin, zmax], colorscale) {
  const bare = { showgrid: false, zeroline: false, visible: false, constrain: "domain" };
  const heatmap = {
    type: "heatmap",
    z: cells(picture, film),
    dx: film.stride,
    dy: film.stride,
    zmin,
    zmax,
    colorscale,
    hoverongaps: false,
    colorbar: { thickness: 8, outlinewidth: 0, len: 0.9, xpad: 4, exponentformat: "e" },
    hovertemplate: `%{z:.4~g} ± ${number((picture.high - picture.low) / film.levels / 2, 1)} as drawn<br>cell %{x}, %{y}<extra></extra>`,
  };
  draw(plot, [heatmap], {
    height: 240,
    margin: { l: 0, r: 60, t: 4, b: 4 },
    plot_bgcolor: "#c3c9d1", // shows in solids
    xaxis: bare,
    yaxis: { ...bare, scaleanchor: "x" },
  });
}

/** Gives the pane, and a function that shows a frame in it. */
function pane(film, part, title, scale, colorscale, otherwise) {
  const [plot, instead] = [box("plot"), note(otherwise)];
  const guessed = part === "forecast" || part === "spread";
  const block = box(guessed ? "pane forecast" : "pane", element("b", {}, title), plot, instead);
  block.dataset.part = part;
  const show = (frame) => {
    [plot.hidden, instead.hidden] = [!frame[part], Boolean(frame[part])];
    if (frame[part]) drawPicture(plot, frame[part], film, scale, colorscale);
  };
  return [block, show];
}

function imagePanes(film) {
  const has = (part) => film.frames.some((frame) => frame[part]);
  const values = scaleOf(film, ["simulated", "forecast"]);
  const panes = [pane(film, "simulated", "Simulated", values, SEQUENTIAL, "Not simulated at this time")];
  const before = "No forecast at this time";
  if (has("forecast")) panes.push(pane(film, "forecast", "Forecast", values, SEQUENTIAL, before));
  if (has("miss")) {
    const reach = Math.max(...scaleOf(film, ["miss"]).map(Math.abs));
    panes.push(pane(film, "miss", "Simulated minus forecast", [-reach, reach], DIVERGING, "Nothing to compare at this time"));
  } else if (has("spread")) {
    const widest = scaleOf(film, ["spread"])[1];
    panes.push(pane(film, "spread", "The forecast's ±", [0, widest], LOW_TO_HIGH, before));
  }
  const block = box("panes", panes.map(([one]) => one));
  return [block, (frame) => panes.forEach(([, show]) => show(frame))];
}

function profilePlot(film, quantity) {
  const plot = box("plot profile");
  const x = Array.from({ length: film.shape[0] }, (_, cell) => cell * film.stride);
  const [low, high] = scaleOf(film, ["simulated", "forecast"]);
  const range = high > low ? { range: [low - 0.06 * (high - low), high + 0.06 * (high - low)] } : {};
  const show = ({ simulated, forecast, spread }) => {
    const traces = forecast ? [...band(x, forecast, spread), dashed(x, forecast)] : [];
    if (simulated) traces.push(solid(x, simulated));
    draw(plot, traces, { height: 240, xaxis: axis("cell"), yaxis: axis(quantity.unit ?? "", range) });
  };
  return [plot, show];
}

function filmBlock(detail, quantity, film) {
  const [view, show] = film.shape.length === 1 ? profilePlot(film, quantity) : imagePanes(film);
  const last = film.frames.length - 1;
  const wanted = chosen.times.get(quantity.name) ?? Infinity;
  const place = film.frames.findIndex((frame) => frame.time >= wanted);
  const ariaLabel = `Time of ${quantity.name}`;
  const slider = element("input", { type: "range", min: 0, max: last, value: place < 0 ? last : place, ariaLabel });
  const label = element("output");
  const fill = () => {
    const frame = film.frames[slider.value];
    const sources = ["simulated", "forecast"].filter((part) => frame[part]).join(" and ");
    label.textContent = `${detail.axis} ${number(frame.time)}: ${sources}`;
    show(frame);
  };
  slider.oninput = () => {
    chosen.times.set(quantity.name, film.frames[slider.value].time);
    fill();
  };
  const thinned = [
    film.frames.length < film.times && `${film.frames.length} of ${film.times} frames are shown.`,
    film.stride > 1 && `One cell in ${film.stride} is drawn along each axis.`,
  ].filter(Boolean);
  return [box("film", box("controls", slider, label), view, thinned.length > 0 && note(thinned.join(" "))), fill];
}
