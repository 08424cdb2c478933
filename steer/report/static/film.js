// A field's frames under a time slider. What is forecast is always dashed, and named so.

const SOLID = [195, 201, 209];

const valueOf = (picture, film, level) =>
  picture.low + (level * (picture.high - picture.low)) / film.levels;

/** One scale for all times, so that colours can be compared as the slider moves. */
function scaleOf(film, parts) {
  const drawn = film.frames.flatMap((frame) => parts.map((part) => frame[part])).filter(Boolean);
  return extent(drawn.flatMap((one) => (Array.isArray(one) ? extent(one) : [one.low, one.high])));
}

/** An image's first axis rises. */
function paint(canvas, picture, film, [low, high], palette) {
  const [rows, columns] = film.shape;
  const image = new ImageData(columns, rows);
  const colours = Array.from({ length: film.levels + 1 }, (_, level) =>
    shade(palette, high > low ? (valueOf(picture, film, level) - low) / (high - low) : 0.5),
  );
  picture.levels.forEach((level, cell) => {
    const pixel = (rows - 1 - Math.floor(cell / columns)) * columns + (cell % columns);
    image.data.set([...(colours[level] ?? SOLID), 255], 4 * pixel);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.onpointermove = (event) => {
    const within = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    const [column, row] = [
      within(event.offsetX / canvas.clientWidth, columns),
      within(1 - event.offsetY / canvas.clientHeight, rows),
    ];
    const level = picture.levels[row * columns + column];
    const value = `about ${number(valueOf(picture, film, level), digitsFor(picture.low, picture.high) - 1)}`;
    showTip(event, [
      level < 0 ? "solid, or not a number" : value,
      `cell [${row * film.stride}, ${column * film.stride}]`,
    ]);
  };
  canvas.onpointerleave = (event) => showTip(event, null);
}

/** Gives the pane, and a function that shows a frame in it. */
function pane(film, part, title, range, palette, otherwise) {
  const [height, width] = film.shape;
  const [canvas, instead] = [
    element("canvas", { width, height, role: "img", ariaLabel: title }),
    note(otherwise),
  ];
  const stage = box("stage", canvas, instead);
  const ratio = Math.min(Math.max(width / height, 0.25), 6);
  Object.assign(stage.style, { aspectRatio: ratio, maxWidth: `${300 * ratio}px` });
  const guessed = part === "forecast" || part === "spread";
  const label = element("b");
  const block = box(guessed ? "pane guessed" : "pane", label, stage, colourBar(palette, range));
  block.dataset.part = part;
  const show = (wanted) => {
    // Past a stop, the last simulated frame stays, to compare the forecast with.
    const frame =
      part === "simulated" && !wanted.simulated
        ? film.frames.findLast((one) => one.simulated)
        : wanted;
    label.textContent = frame === wanted ? title : `Last simulated, at ${number(frame.time)}`;
    [canvas.hidden, instead.hidden] = [!frame[part], Boolean(frame[part])];
    if (frame[part]) paint(canvas, frame[part], film, range, palette);
  };
  return [block, show];
}

function imagePanes(film) {
  const has = (part) => film.frames.some((frame) => frame[part]);
  const values = scaleOf(film, ["simulated", "forecast"]);
  const panes = [pane(film, "simulated", "Simulated", values, "viridis")];
  const before = "No forecast at this time";
  if (has("forecast")) panes.push(pane(film, "forecast", "Forecast", values, "viridis", before));
  if (has("miss")) {
    const reach = Math.max(...scaleOf(film, ["miss"]).map(Math.abs));
    panes.push(
      pane(
        film,
        "miss",
        "Simulated minus forecast",
        [-reach, reach],
        "diverging",
        "Nothing to compare at this time",
      ),
    );
  } else if (has("spread")) {
    const widest = scaleOf(film, ["spread"])[1];
    panes.push(pane(film, "spread", "The forecast's ±", [0, widest], "blues", before));
  }
  const block = box(
    "panes",
    panes.map(([one]) => one),
  );
  return [block, (frame) => panes.forEach(([, show]) => show(frame))];
}

function profilePlot(film, quantity) {
  const plot = box("plot profile");
  const times = Array.from({ length: film.shape[0] }, (_, cell) => cell * film.stride);
  const x = { title: "cell", range: [0, times.at(-1)] };
  const y = { title: quantity.unit ?? "", range: roomy(scaleOf(film, ["simulated", "forecast"])) };
  const show = ({ simulated, forecast, spread }) => {
    const layers = [
      ...(forecast ? curve("forecast", { times, values: forecast, spread }, "cell") : []),
      ...(simulated ? curve("simulated", { times, values: simulated }, "cell") : []),
    ];
    chart(plot, {
      key: JSON.stringify([chosen.run, quantity.name, "profile"]),
      height: 230,
      x,
      y,
      layers,
    });
  };
  return [plot, show];
}

function filmBlock(detail, quantity, film) {
  const [view, show] = film.shape.length === 1 ? profilePlot(film, quantity) : imagePanes(film);
  const last = film.frames.length - 1;
  const wanted = chosen.times.get(quantity.name) ?? Infinity;
  const place = film.frames.findIndex((frame) => frame.time >= wanted);
  const ariaLabel = `Time of ${quantity.name}`;
  const slider = element("input", {
    type: "range",
    min: 0,
    max: last,
    value: place < 0 ? last : place,
    ariaLabel,
  });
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
  return [
    box(
      "film",
      box("controls", slider, label),
      view,
      thinned.length > 0 && note(thinned.join(" ")),
    ),
    fill,
  ];
}
