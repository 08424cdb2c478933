// The chosen run: why it ended, its answers, and its plots.

const GROUP = 4; // quantities that are plotted at once
const packedRuns = new Map(carried.runs);
let latestAsked = 0;
let shownAs = "";

function select(name) {
  chosen.run = name;
  history.replaceState(null, "", `#run=${encodeURIComponent(name)}`);
  showInList();
  drawMap();
  return drawRun();
}

function openRun(name) {
  select(name);
  byId("runs").scrollIntoView();
}

/** For the tip over a run's mark on the map or the timeline. */
function aboutRun(entry) {
  const settings = study.axes
    .slice(0, 8)
    .map((one, n) => `${one.name} = ${number(entry.point[n])}`);
  const cost = entry.cost && `${duration(entry.cost)} of core time`;
  const margin = entry.margin && `± ${number(entry.margin, 2)} tolerances`;
  return { run: entry.run, lines: [entry.run, statusText(entry), ...settings, cost, margin] };
}

async function packedRun(name) {
  if (!carried.live) return packedRuns.get(name);
  const response = await fetch(`run?name=${encodeURIComponent(name)}`).catch(() => null);
  return response?.ok ? response.json() : undefined;
}

async function drawRun() {
  const asked = ++latestAsked;
  const entry = study.runs.find((one) => one.run === chosen.run);
  const content = JSON.stringify([entry, chosen.group]); // a live run's cost grows with its rows
  if (content === shownAs) return;
  const packed = await packedRun(entry.run);
  const [detail, fields] = await Promise.all(
    [packed?.detail, packed?.frames].map((text) => text && unpacked(text)),
  );
  if (asked !== latestAsked) return;
  shownAs = packed ? content : "";
  const article = byId("run");
  const [plots, fills] = detail ? plotBlocks(entry, detail, new Map(fields || [])) : [[], []];
  const body = detail
    ? [answers(detail), logTail(detail), ...plots]
    : [whyMissing(entry, packed)];
  article.style.minHeight = `${article.offsetHeight}px`; // so that the page does not jump meanwhile
  refill(article, heading(entry, detail), body);
  fills.forEach((fill) => fill());
  article.style.minHeight = "";
  article.dataset.run = entry.run;
}

function whyMissing(entry, packed) {
  if (packed)
    return element(
      "p",
      { className: "notice" },
      "This run's rows cannot be read: its file is damaged.",
    );
  if (carried.live) return element("p", { className: "notice" }, "The server does not answer.");
  return leftOut("rows", entry);
}

function leftOut(what, entry) {
  const options = [
    element("code", {}, `--run ${entry.run}`),
    " or ",
    element("code", {}, "--live"),
  ];
  const text = `This run's ${what} are left out, to keep the page small. To see them, make the report with `;
  return element("p", { className: "notice" }, text, options, ".");
}

function heading(entry, detail) {
  const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);
  const audited = entry.role === "audit" || entry.role === "shadow";
  const cores = entry.cores ? ` on ${entry.cores} cores` : "";
  const remarks = [
    entry.saved && `${percent(entry.saved)} saved`,
    entry.cost && `${duration(entry.cost)} of core time${cores}`,
    entry.role === "imported" && "imported",
    detail?.resumed && "resumed",
  ];
  const point = detail
    ? Object.entries(detail.parameters)
    : study.axes.map((one, n) => [one.name, entry.point[n]]);
  const reason = detail?.reason ?? entry.reason;
  const sentences = [reason, detail && auditSentence(entry, detail)];
  return [
    box(
      "title",
      element("h3", {}, entry.run),
      badge(entry.status, entry.status),
      audited && badge("audit", entry.role),
      entry.outcome === "wrong" && badge("wrong", OUTCOMES.wrong),
      note(remarks.filter(Boolean).join(" · ")),
    ),
    box(
      "point",
      point.map(([name, value]) =>
        element("span", {}, `${name} `, element("b", { title: value }, number(value))),
      ),
    ),
    sentences.some(Boolean) &&
      box(
        `reason ${entry.outcome}`,
        sentences.map((text) => text && element("p", {}, text)),
      ),
  ];
}

function auditSentence(entry, detail) {
  if (!detail.quantities.some((quantity) => quantity.off !== undefined)) return "";
  const stop = `${detail.resumed ? "the" : "a"} stop at ${number(detail.stop)} of ${number(detail.end)}`;
  if (entry.outcome !== "wrong")
    return `${stop} proves right: every quantity is within its tolerance`;
  return `${stop} proves wrong${entry.status === "failed" ? ": it would have hidden the failure" : ""}`;
}

function answerName({ answer_name, field, is_time }) {
  return field && !is_time ? `${answer_name}, mean over the grid` : answer_name;
}

/** Whether an answer is its value ± the tolerance. A crossing's bounds may end sooner on one side. */
function hasOneMargin({ answer, tolerance }) {
  if (!answer || [answer.value, answer.lower, answer.upper].includes(null)) return false;
  const margins = [answer.value - answer.lower, answer.upper - answer.value];
  return margins.every((margin) => Math.abs(margin / tolerance - 1) < 1e-3);
}

function answerRow(detail, quantity) {
  const unit = quantity.unit && !quantity.is_time ? ` ${quantity.unit}` : "";
  const { answer, tolerance, off } = quantity;
  const step = Math.min(tolerance ?? 0, answer?.upper - answer?.lower || Infinity);
  const fine = (value) => {
    if (value === null) return "never";
    const needed = step > 0 && value ? Math.ceil(Math.log10(Math.abs(value) / step)) + 2 : 6;
    return number(value, Math.min(Math.max(needed, 4), 16));
  };
  const { forecast } = detail;
  const margin = forecast && hasOneMargin(quantity) ? ` ± ${number(tolerance, 3)}` : "";
  const over = off === "far" || off > tolerance;
  const cells = {
    quantity: quantity.name,
    answer: answer && answerName(quantity),
    [forecast ? "forecast" : "simulated"]:
      answer && element("b", {}, fine(answer.value) + margin + unit),
    "its bounds":
      forecast && answer && !margin && `${fine(answer.lower)} to ${fine(answer.upper)}`,
    "the forecast was off by":
      off !== undefined &&
      element("b", { className: over ? "bad" : "" }, off === "far" ? "far" : number(off, 3) + unit),
    tolerance: tolerance && `${number(tolerance, 3)}${unit}${quantity.when ?? ""}`,
  };
  return Object.entries(cells);
}

function answers(detail) {
  if (!detail.quantities.some(({ answer, off }) => answer || off !== undefined)) return null;
  const rows = detail.quantities.map((quantity) => answerRow(detail, quantity));
  const used = (_, column) => rows.some((cells) => cells[column][1]);
  const line = (tag, cells, part) =>
    element(
      "tr",
      {},
      cells.filter(used).map((cell) => element(tag, {}, cell[part])),
    );
  return box(
    "scrolls",
    element(
      "table",
      {},
      line("th", rows[0], 0),
      rows.map((cells) => line("td", cells, 1)),
    ),
  );
}

function logTail(detail) {
  if (!detail.log_tail) return null;
  return box(
    "quantity",
    element("h4", {}, "The end of the solver's log"),
    element("pre", {}, detail.log_tail),
  );
}

function curvesLegend(detail, quantities) {
  const forecasts = quantities.filter((quantity) => quantity.curves.forecast);
  return legend([
    ["stroke simulated", "simulated"],
    forecasts.length && ["stroke forecast", "forecast"],
    forecasts.length && ["shaded", "its band"],
    forecasts.some(boundsEachRow) && ["stroke allowed", "tolerance"],
    detail.converged_early && ["stroke held", "last value, held"],
  ]);
}

const BAND_NOTE =
  "The band holds the truth in all but the risk's share of runs. It is the tolerance at the rows " +
  "that the measure promises, and can be wider or narrower at the others.";

function groupMenu(quantities, group) {
  const names = quantities.map((quantity) => clipped(quantity.name, 20));
  const labels = names.flatMap((_, n) => (n % GROUP ? [] : [names.slice(n, n + GROUP).join(", ")]));
  const pick = (n) => {
    chosen.group = n;
    drawRun();
  };
  return labels.length > 1 && box("controls", menu("Quantities", labels, group, pick));
}

function plotBlocks(entry, detail, fields) {
  const quantities = detail.quantities.filter((quantity) => quantity.curves);
  if (!quantities.length)
    return [
      [note(entry.status === "running" ? "No row has come yet." : "The solver wrote no rows.")],
      [],
    ];
  const group = Math.min(chosen.group, Math.ceil(quantities.length / GROUP) - 1);
  const shown = quantities.slice(group * GROUP, (group + 1) * GROUP);
  const height = shown.length === 1 && !fields.size ? 320 : 210;
  const parts = shown.map((quantity) => [
    curvesBlock(entry, detail, quantity, height),
    ...(fields.has(quantity.name) ? [framesBlock(detail, quantity, fields.get(quantity.name))] : []),
  ]);
  const lacking =
    !fields.size && shown.some((quantity) => quantity.field) && leftOut("frames", entry);
  const banded = shown.some((quantity) => quantity.curves.forecast) && note(BAND_NOTE);
  const drawn = Math.min(...shown.map((quantity) => quantity.curves.simulated.times.length));
  const thinned =
    drawn < detail.rows &&
    note(`About ${drawn} of the ${detail.rows} simulated rows are drawn, the extremes among them.`);
  const plots = parts.map((pairs) =>
    box(
      "quantity",
      pairs.map(([block]) => block),
    ),
  );
  return [
    [groupMenu(quantities, group), curvesLegend(detail, shown), ...plots, lacking, thinned, banded],
    parts.flat().map(([, fill]) => fill),
  ];
}
