// The curves of several runs in one plot for each quantity.

const USUAL_OVERLAID = 6; // runs, until the reader picks some
const MOST_OVERLAID = 60;
const MOST_OVERLAY_PLOTS = 6; // with more, one is shown at a time unless the reader asks for all
const overlayMenu = menu("overlay-menus", "Quantity", () => drawOverlay());
const overlayColourMenu = menu("overlay-menus", "Colour", () => drawOverlay());
let overlaidDetails = new Map(); // by a run's entry as text, so that only changed runs are fetched
let latestOverlay = 0;

function setOverlay(names) {
  chosen.overlay = [...new Set(names)].slice(0, MOST_OVERLAID);
  writeLink();
  return drawOverlay();
}

function toggleOverlay(name) {
  const others = chosen.overlay.filter((one) => one !== name);
  return setOverlay(others.length < chosen.overlay.length ? others : [...others, name]);
}

function overlayTick(place, name) {
  const tick = element("input", {
    type: "checkbox",
    name: `overlay ${place} ${name}`,
    ariaLabel: `Overlay ${name}`,
    checked: chosen.overlay.includes(name),
    onchange: () => toggleOverlay(name),
  });
  tick.dataset.overlay = name;
  return tick;
}

function overlaidEntries() {
  const drawable = (entry) => entry.share > 0 && (carried.live || packedRuns.has(entry.run));
  if (!chosen.overlay.length) {
    const runs = study.runs.filter(drawable);
    const sound = runs.filter((entry) => entry.status !== "failed");
    return (sound.length ? sound : runs).slice(-USUAL_OVERLAID);
  }
  return chosen.overlay.map(entryOf).filter(Boolean);
}

/** Pairs of an entry and its detail, if that can be had. */
async function withDetails(entries) {
  const pairs = [];
  for (const entry of entries) {
    const known = overlaidDetails.get(JSON.stringify(entry));
    const text = !known && (await packedRun(entry.run, "curves"))?.detail;
    pairs.push([entry, known ?? (text ? await unpacked(text) : undefined)]);
  }
  overlaidDetails = new Map(pairs.map(([entry, detail]) => [JSON.stringify(entry), detail]));
  return pairs;
}

/** One run's layers, and the values that the plot should span for it. */
function overlaidCurves(entry, detail, quantity, colour) {
  const { simulated, forecast } = quantity.curves;
  const more = { colour, entry };
  const rest = detail.forecast && forecast;
  const layers = [
    ...(rest ? curve("forecast", rest, detail.axis, "forecast", more) : []),
    ...curve("simulated", simulated, detail.axis, "simulated", more),
  ];
  return { layers, ...withoutSpike(layers, simulated, detail.end, entry.status === "failed") };
}

function overlayPlan(name, pairs, colour) {
  const having = pairs.flatMap(([entry, detail]) => {
    const quantity = detail.quantities.find((one) => one.name === name && one.curves);
    return quantity
      ? [{ detail, quantity, ...overlaidCurves(entry, detail, quantity, colour(entry)) }]
      : [];
  });
  if (!having.length) return null;
  const { detail, quantity } = having[0];
  const what = name + meanRemark(quantity);
  const range = having.some((one) => one.hasSpike)
    ? padded(having.flatMap((one) => one.span))
    : undefined;
  return {
    key: JSON.stringify(["overlay", name]),
    title: `${what}, in ${having.length} ${having.length > 1 ? "runs" : "run"}`,
    height: 300,
    isCropped: Boolean(range),
    x: { title: detail.axis },
    y: { title: quantity.unit ? `${what} (${quantity.unit})` : what, range },
    layers: having.flatMap((one) => one.layers),
  };
}

function overlayLegend(pairs, colour, colourItems) {
  const remove = (run) =>
    button(`remove ${run}`, "✕", () => toggleOverlay(run), { ariaLabel: `Remove ${run}` });
  const runs = pairs.map(([entry]) => {
    const removing = chosen.overlay.length > 0 && remove(entry.run);
    return ["stroke simulated", clipped(entry.run, 30), colour(entry), removing];
  });
  const anyForecast = pairs.some(([, detail]) => detail?.forecast);
  const dashed = anyForecast && ["stroke forecast", "forecast, in its band", "var(--soft)"];
  return legend([...colourItems, ...runs, dashed]);
}

function overlayNote(pairs) {
  const drawn = pairs.filter(([, detail]) => detail?.quantities.some((one) => one.curves));
  const names = new Set(drawn.map(([entry]) => entry.run));
  const lacking = chosen.overlay.filter((name) => !names.has(name));
  return [
    chosen.overlay.length ? "" : "These are the newest runs.",
    lacking.length ? `This page has no curves of ${clipped(lacking.join(", "), 200)}.` : "",
    chosen.overlay.length < MOST_OVERLAID
      ? "To pick runs, tick them in the table, or Shift-click them in the list or in a plot."
      : `At most ${MOST_OVERLAID} runs are overlaid.`,
  ].join(" ");
}

async function drawOverlay() {
  const asked = ++latestOverlay;
  for (const tick of document.querySelectorAll("[data-overlay]")) {
    tick.checked = chosen.overlay.includes(tick.dataset.overlay);
  }
  if (!reveal("overlay", study.runs.length > 1)) return;
  const pairs = await withDetails(overlaidEntries());
  await released();
  if (asked !== latestOverlay) return;

  const [entries, answers] = [pairs.map(([entry]) => entry), answerVariables()];
  const usual = answers.length > MOST_OVERLAY_PLOTS ? answers[0].key : "all";
  const one = chosenOf(overlayMenu, answers, usual, answers.length > 1 ? [["all", "all"]] : []);
  const variables = [...parameterVariables(), ...answers, ...caseVariables()];
  const usualColour = entries.length > DISTINCT.length ? variables[0].key : "run";
  const by = chosenOf(overlayColourMenu, variables, usualColour, [["run", "one for each run"]]);
  const own = (entry) => DISTINCT[entries.indexOf(entry) % DISTINCT.length];
  const [known, colourItems] = by ? colouring(by, entries) : [own, []];
  const colour = (entry) => known(entry) ?? "var(--completed)";

  const whole = pairs.filter(([, detail]) => detail);
  const plans = (one ? [one] : answers).map(({ name }) => overlayPlan(name, whole, colour));
  refill(byId("overlay-legend"), overlayLegend(pairs, colour, colourItems));
  charts(byId("overlay-plots"), plans.filter(Boolean));
  byId("overlay-note").textContent = overlayNote(pairs);
  byId("clear-overlay").hidden = !chosen.overlay.length;
}

byId("clear-overlay").onclick = () => setOverlay([]);
byId("overlay-listed").onclick = async () => {
  await setOverlay(
    listed
      .slice(0, MOST_OVERLAID)
      .map((entry) => entry.run)
      .reverse(),
  );
  byId("overlay").scrollIntoView();
};
