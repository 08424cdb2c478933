// One quantity of one run: simulated rows solid, the forecast dashed in its band.

/** Among other runs' curves, it has a `colour`, and its tip is of the run's `entry`. */
function curve(look, { times, values, half_width }, along, name = look, { colour, entry } = {}) {
  const about = (n) => {
    const value = `${name} ${exact(values[n])}${half_width ? ` ± ${number(half_width[n], 3)}` : ""}`;
    const [first, ...rest] = entry ? aboutRun(entry).lines : [];
    return { run: entry?.run, lines: [first, value, `${along} ${exact(times[n])}`, ...rest] };
  };
  const drawn = line(look, times, values, about, colour);
  return half_width ? [band(times, values, half_width, colour), drawn] : [drawn];
}

const START_UP = 0.1; // share of a run in which a spike may come
const MOST_CROPPED = 0.25; // share of the rows: a steady run may end long before its limit
const BLOW_UP = 0.8; // share of a failed run after which its values may have run away
const SPIKE_RATIO = 20; // of the range with a spike to that without

/** A start-up spike, or the last rows of a run that blew up, would flatten all the rest. */
function withoutSpike(layers, { times, values }, end, failed) {
  const simulated = times.at(-1) - times[0];
  const startUp = START_UP * (failed ? simulated : end - times[0]);
  const since = times[0] + Math.min(startUp, MOST_CROPPED * simulated);
  const until = failed ? times[0] + BLOW_UP * (times.at(-1) - times[0]) : Infinity;
  const body = layers.flatMap((layer) =>
    layer.y.filter((_, n) => layer.x[n] >= since && layer.x[n] <= until),
  );
  const [[low, high], [least, most]] = [extent(body), extent(values)];
  const usual = Math.max(high - low, high / 4, -low / 4);
  const span = high >= low ? [1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low] : [];
  return { span, hasSpike: high > low && most - least > SPIKE_RATIO * usual };
}

function stopLabel(entry, detail) {
  if (entry.status === "stopped" || entry.status === "pruned") return entry.status;
  if (detail.resumed) return "was stopped";
  return detail.forecast ? "stopped" : "would have stopped";
}

function wholePlan(entry, detail, quantity) {
  const { simulated, forecast } = quantity.curves;
  const [until, last] = [simulated.times.at(-1), simulated.values.at(-1)];
  const layers = [
    ...(forecast ? curve("forecast", forecast, detail.axis) : []),
    ...(detail.converged_early
      ? curve("held", { times: [until, detail.end], values: [last, last] }, detail.axis)
      : []),
    ...curve("simulated", simulated, detail.axis),
  ];
  const { span, hasSpike } = withoutSpike(layers, simulated, detail.end, entry.status === "failed");
  const range = hasSpike ? span : undefined;
  if (detail.stop !== undefined)
    layers.unshift(moment(detail.stop, `${stopLabel(entry, detail)} at ${number(detail.stop)}`));
  if (quantity.level !== undefined)
    layers.push(level("allowed", quantity.level, `level ${number(quantity.level)}`));
  const x = { title: detail.axis, range: [simulated.times[0], Math.max(detail.end, until)] };
  return { x, y: { title: quantity.unit ?? "", range }, layers, isCropped: Boolean(range) };
}

/** Only where the measure limits every row is the tolerance a line to stay within. */
const boundsEachRow = (quantity) => quantity.bounds_every_row && quantity.tolerance !== undefined;

/** The same from the stop on, less the forecast: at full scale a good band is too thin to see. */
function magnifiedPlan(detail, quantity) {
  const { forecast, widest, miss } = quantity.curves;
  const [times, half_width] = widest
    ? [widest.times, widest.values]
    : [forecast.times, forecast.half_width];
  const zeros = times.map(() => 0);
  const about = (n) => ({
    lines: [`the band is ± ${number(half_width[n], 3)}`, `${detail.axis} ${exact(times[n])}`],
  });
  const limit = quantity.tolerance;
  const layers = [
    band(times, zeros, half_width),
    line("forecast", times, zeros, about),
    ...(boundsEachRow(quantity)
      ? [level("allowed", limit, `tolerance ${number(limit, 3)}`), level("allowed", -limit)]
      : []),
    ...(miss ? curve("simulated", miss, detail.axis, "simulated minus forecast:") : []),
  ];
  const reach = 1.3 * extent(layers.flatMap((layer) => layer.y.map(Math.abs)))[1];
  const y = {
    title: quantity.unit ?? "",
    range: Number.isFinite(reach) ? [-reach, reach] : undefined,
  };
  return { x: { title: detail.axis, range: [times[0], times.at(-1)] }, y, layers };
}

/** Gives the block, and a function that draws into it once it is in the page. */
function curvesBlock(entry, detail, quantity, height) {
  const { forecast, miss } = quantity.curves;
  const [whole, magnified] = [box("plot whole"), box("plot magnified")];
  const common = (which, title) => ({
    key: JSON.stringify([entry.run, quantity.name, which]),
    title: `${entry.run}: ${title}`,
    height,
  });
  const remark = meanRemark(quantity);
  const what = miss ? "Simulated minus forecast" : "The band, magnified";
  const block = box(
    miss ? "duo compared" : "duo",
    box("", element("h4", {}, quantity.name, element("small", {}, remark)), whole),
    forecast && box("", note(what, quantity.field && ", in the worst cell"), magnified),
  );
  const fill = () => {
    const { name } = quantity;
    chart(whole, { ...common("whole", name + remark), ...wholePlan(entry, detail, quantity) });
    if (!forecast) return;
    const title = `${name}, ${what.toLowerCase()}`;
    chart(magnified, { ...common("magnified", title), ...magnifiedPlan(detail, quantity) });
  };
  return [block, fill];
}
