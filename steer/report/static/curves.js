// One quantity of one run: simulated rows solid, the forecast dashed in its band.

function trace(name, x, y, line, more = {}) {
  const hovertext = x.map((time, n) => `${name} ${number(y[n], 16)} at ${number(time, 16)}`);
  return { name, x, y, mode: x.length > 1 ? "lines" : "markers", line, hovertext, hoverinfo: "text", ...more };
}

const solid = (x, y, name = "simulated") => trace(name, x, y, { color: colour("simulated"), width: 1.8 });
const dashed = (x, y) => trace("forecast", x, y, { color: colour("forecast"), width: 2.2, dash: "6px,4px" });

function band(x, middle, spread) {
  const edge = (side) => middle.map((value, n) => (value === null ? null : value + side * spread[n]));
  const look = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  return [
    { ...look, name: "lower", y: edge(-1) },
    { ...look, name: "upper", y: edge(1), fill: "tonexty", fillcolor: colour("band") },
  ];
}

/** Start-up spikes in real files are many times the answer, and would flatten all the rest. */
function rangeWithoutSpike(traces, detail) {
  const start = traces.at(-1).x[0];
  const since = start + 0.1 * (detail.end - start);
  const [low, high] = extent(traces.flatMap((one) => one.y.filter((_, n) => one.x[n] >= since)));
  const [least, most] = extent(traces.flatMap((one) => one.y));
  const [size, last] = [high - low, traces.at(-1).y.at(-1)];
  const spike = size > 0 && most - least > 20 * size && most - least > 5 * Math.abs(last);
  return spike ? [low - 0.5 * size, high + 0.5 * size] : null;
}

function stopMark(entry, detail, start) {
  if (detail.stop === undefined) return { shapes: [], annotations: [] };
  const word = entry.status === "stopped" ? "stopped" : detail.resumed ? "was stopped" : "would have stopped";
  const late = detail.stop - start > 0.6 * (detail.end - start);
  const place = { x: detail.stop, y: 1, yref: "paper", yanchor: "bottom", xanchor: late ? "right" : "left" };
  return {
    shapes: [rule("x", detail.stop, { dash: "solid", width: 1, color: colour("ink") })],
    annotations: [caption(`${word} at ${number(detail.stop)}`, { ...place, font: { color: colour("ink") } })],
  };
}

function drawWhole(plot, entry, detail, quantity, height) {
  const { simulated, forecast } = quantity.curves;
  const traces = forecast
    ? [...band(forecast.times, forecast.values, forecast.spread), dashed(forecast.times, forecast.values)]
    : [];
  if (detail.holds) {
    const line = { color: colour("allowed"), width: 1.5, dash: "dot" };
    const last = simulated.values.at(-1);
    traces.push(trace("held", [simulated.times.at(-1), detail.end], [last, last], line));
  }
  traces.push(solid(simulated.times, simulated.values));
  const [start, range] = [simulated.times[0], rangeWithoutSpike(traces, detail)];
  const marks = stopMark(entry, detail, start);
  if (range) {
    const place = { xref: "paper", yref: "paper", x: 1, y: 0, xanchor: "right", yanchor: "bottom" };
    marks.annotations.push(caption("the start is off the scale; double-click for all", place));
  }
  if (quantity.level !== undefined) marks.shapes.push(rule("y", quantity.level, { width: 1 }));
  draw(plot, traces, {
    height,
    margin: { l: 56, r: 10, t: 20, b: 36 },
    xaxis: axis(detail.axis, { range: [start, Math.max(detail.end, simulated.times.at(-1))] }),
    yaxis: axis(quantity.unit ?? "", range ? { range } : {}),
    ...marks,
  });
}

/** Only `max` limits every row, so only there is the tolerance a line to stay within. */
const boundsEachRow = (quantity) => quantity.measure === "max" && quantity.tolerance !== undefined;

/** The same from the stop on, less the forecast: at full scale a good band is too thin to see. */
function drawMagnified(plot, detail, quantity, height) {
  const { forecast, widest, miss } = quantity.curves;
  const [times, spread] = widest ? [widest.times, widest.values] : [forecast.times, forecast.spread];
  const zeros = times.map(() => 0);
  const hovertext = times.map((time, n) => `forecast ±${number(spread[n], 3)} at ${number(time, 16)}`);
  const traces = [...band(times, zeros, spread), { ...dashed(times, zeros), hovertext }];
  if (miss) traces.push(solid(miss.times, miss.values, "simulated minus forecast"));
  const limit = boundsEachRow(quantity) ? quantity.tolerance : 0;
  const reach = 1.15 * extent([limit, ...spread, ...(miss?.values ?? []).map(Math.abs)])[1];
  const place = { xref: "paper", x: 0, y: limit, xanchor: "left", yanchor: "bottom" };
  draw(plot, traces, {
    height,
    margin: { l: 56, r: 10, t: 20, b: 36 },
    xaxis: axis(detail.axis, { range: [times[0], times.at(-1)] }),
    yaxis: axis(quantity.unit ?? "", reach ? { range: [-reach, reach] } : {}),
    shapes: limit ? [rule("y", limit), rule("y", -limit)] : [],
    annotations: limit ? [caption(`tolerance ${number(limit, 3)}`, place)] : [],
  });
}

/** Gives the block, and a function that draws into it once it is in the page. */
function curvesBlock(entry, detail, quantity, height) {
  const { forecast, miss } = quantity.curves;
  const [whole, magnified] = [box("plot whole"), box("plot magnified")];
  const mean = quantity.field && element("small", {}, " mean over the grid");
  const what = miss ? "Simulated minus forecast" : "The band about the forecast";
  const block = box(
    "duo",
    box("", element("h4", {}, quantity.name, mean), whole),
    forecast && box("", note(what, quantity.field && ", in the worst cell"), magnified),
  );
  const fill = () => {
    drawWhole(whole, entry, detail, quantity, height);
    if (forecast) drawMagnified(magnified, detail, quantity, height);
  };
  return [block, fill];
}
