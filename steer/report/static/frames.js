// A field's frames under a time slider. What is forecast is always dashed, and named so.

const SOLID = [195, 201, 209];
const SAVED_SIDE = 480; // pixels, of a downloaded frame

const valueOf = (picture, field, level) =>
  picture.low + (level * (picture.high - picture.low)) / field.levels;

/** One scale for all times, so that colours can be compared as the slider moves. */
function scaleOf(field, parts) {
  const drawn = field.frames.flatMap((frame) => parts.map((part) => frame[part])).filter(Boolean);
  return extent(drawn.flatMap((one) => (Array.isArray(one) ? extent(one) : [one.low, one.high])));
}

/** An image's first axis rises. */
function paint(canvas, picture, field, [low, high], palette) {
  const [rows, columns] = field.shape;
  const image = new ImageData(columns, rows);
  const colours = Array.from({ length: field.levels + 1 }, (_, level) =>
    shade(palette, high > low ? (valueOf(picture, field, level) - low) / (high - low) : 0.5),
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
    const value = `about ${number(valueOf(picture, field, level), digitsFor(picture.low, picture.high) - 1)}`;
    showTip(event, [
      level < 0 ? "solid, or not a number" : value,
      ...(field.caption ? [] : [`cell [${row * field.stride}, ${column * field.stride}]`]),
    ]);
  };
  canvas.onpointerleave = (event) => showTip(event, null);
}

/** The canvas as a picture for a file, with each cell as a square of several pixels. */
function canvasPicture(canvas, ratio) {
  const [width, height] =
    ratio > 1 ? [SAVED_SIDE, SAVED_SIDE / ratio] : [SAVED_SIDE * ratio, SAVED_SIDE];
  const times = Math.ceil((PNG_SCALE * SAVED_SIDE) / Math.max(canvas.width, canvas.height));
  const large = element("canvas", { width: times * canvas.width, height: times * canvas.height });
  const context = Object.assign(large.getContext("2d"), { imageSmoothingEnabled: false });
  context.drawImage(canvas, 0, 0, large.width, large.height);
  return shape("image", { width, height, href: large.toDataURL(), preserveAspectRatio: "none" });
}

/** Gives the pane, and a function that shows a frame in it. `of` names the run and the quantity. */
function pane(field, of, part, title, range, palette, otherwise) {
  const [height, width] = field.shape;
  const [canvas, instead] = [
    element("canvas", { width, height, role: "img", ariaLabel: title }),
    note(otherwise),
  ];
  const holder = box("picture", canvas, instead);
  const ratio = Math.min(Math.max(width / height, 0.25), 6);
  Object.assign(holder.style, { aspectRatio: ratio, maxWidth: `${300 * ratio}px` });
  const predicted = part === "forecast" || part === "half_width";
  const label = element("b");
  const colours = legend([colourBar(palette, range)]);
  const block = box(predicted ? "pane predicted" : "pane", label, holder, colours);
  let time;
  const saved = () => [`${of}, ${title.toLowerCase()} at ${time}`, canvasPicture(canvas, ratio)];
  const saving = block.appendChild(downloads(block, `${of} ${part}`, saved));
  block.dataset.part = part;
  const show = (wanted) => {
    // Past a stop, the last simulated frame stays, to compare the forecast with.
    const frame =
      part === "simulated" && !wanted.simulated
        ? field.frames.findLast((one) => one.simulated)
        : wanted;
    label.textContent = frame === wanted ? title : `Last simulated, at ${number(frame.time)}`;
    time = number(frame.time);
    canvas.hidden = saving.hidden = !frame[part];
    instead.hidden = !canvas.hidden;
    if (frame[part]) paint(canvas, frame[part], field, range, palette);
  };
  return [block, show];
}

function imagePanes(field, of) {
  const has = (part) => field.frames.some((frame) => frame[part]);
  const values = scaleOf(field, ["simulated", "forecast"]);
  const panes = [pane(field, of, "simulated", "Simulated", values, "viridis")];
  const before = "No forecast at this time";
  if (has("forecast"))
    panes.push(pane(field, of, "forecast", "Forecast", values, "viridis", before));
  if (has("miss")) {
    const reach = Math.max(...scaleOf(field, ["miss"]).map(Math.abs));
    panes.push(
      pane(
        field,
        of,
        "miss",
        "Simulated minus forecast",
        [-reach, reach],
        "diverging",
        "Nothing to compare at this time",
      ),
    );
  } else if (has("half_width")) {
    const widest = scaleOf(field, ["half_width"])[1];
    panes.push(pane(field, of, "half_width", "The forecast's ±", [0, widest], "blues", before));
  }
  const block = box(
    "panes",
    panes.map(([one]) => one),
  );
  return [block, (frame) => panes.forEach(([, show]) => show(frame))];
}

function profilePlot(field, quantity, of) {
  const plot = box("plot profile");
  const times = Array.from({ length: field.shape[0] }, (_, cell) => cell * field.stride);
  const x = { title: "cell", range: [0, times.at(-1)] };
  const y = {
    title: quantity.unit ?? "",
    range: padded(scaleOf(field, ["simulated", "forecast"])),
  };
  const show = ({ time, simulated, forecast, half_width }) => {
    const layers = [
      ...(forecast ? curve("forecast", { times, values: forecast, half_width }, "cell") : []),
      ...(simulated ? curve("simulated", { times, values: simulated }, "cell") : []),
    ];
    chart(plot, {
      key: JSON.stringify([chosen.run, quantity.name, "profile"]),
      title: `${of}, at ${number(time)}`,
      height: 230,
      x,
      y,
      layers,
    });
  };
  return [plot, show];
}

function framesBlock(detail, quantity, field) {
  const of = `${chosen.run}: ${quantity.name}`;
  const [view, show] =
    field.shape.length === 1 ? profilePlot(field, quantity, of) : imagePanes(field, of);
  const last = field.frames.length - 1;
  const wanted = chosen.times.get(quantity.name) ?? Infinity;
  const place = field.frames.findIndex((frame) => frame.time >= wanted);
  const ariaLabel = `Time of ${quantity.name}`;
  const slider = element("input", {
    type: "range",
    min: 0,
    max: last,
    value: place < 0 ? last : place,
    ariaLabel,
    name: ariaLabel,
  });
  const label = element("output");
  const fill = () => {
    const frame = field.frames[slider.value];
    const sources = ["simulated", "forecast"].filter((part) => frame[part]).join(" and ");
    label.textContent = `${detail.axis} ${number(frame.time)}: ${sources}`;
    show(frame);
  };
  slider.oninput = () => {
    chosen.times.set(quantity.name, field.frames[slider.value].time);
    fill();
  };
  const thinned = [
    field.caption,
    field.frames.length < field.times &&
      `${field.frames.length} of ${field.times} frames are shown.`,
    field.stride > 1 && `One cell in ${field.stride} is drawn along each axis.`,
  ].filter(Boolean);
  return [
    box(
      "frames",
      box("controls", slider, label),
      view,
      thinned.length > 0 && note(thinned.join(" ")),
    ),
    fill,
  ];
}
