// The chosen run: why it ended, its answers, and its plots.

const GROUP = 4; // quantities that are plotted at once
const packedRuns = new Map(carried.runs);
const groupMenu = menu("run-controls", "Quantities", () => {
  shownAs = "";
  drawRun();
});
let latestAsked = 0;
let shownAs = "";

function select(name) {
  chosen.run = name;
  writeLink(name);
  showInList();
  drawMap();
  return drawRun();
}

function openRun(name) {
  select(name);
  byId("runs").scrollIntoView();
}

/** `part` is "run", or "curves" where the frames are not needed. */
async function packedRun(name, part = "run") {
  if (!carried.live) return packedRuns.get(name);
  return (await served(`${part}?name=${encodeURIComponent(name)}`))?.json();
}

async function drawRun() {
  const asked = ++latestAsked;
  const entry = entryOf(chosen.run);
  const content = JSON.stringify(entry ?? chosen.run); // a live run's cost grows with its rows
  if (content === shownAs) return;
  const packed = entry && (await packedRun(entry.run));
  const [detail, fields] = await Promise.all(
    [packed?.detail, packed?.frames].map((text) => text && unpacked(text)),
  );
  await released();
  if (asked !== latestAsked) return;
  shownAs = packed ? content : "";
  const article = byId("run");
  const [plots, fills] = detail ? plotBlocks(entry, detail, new Map(fields || [])) : [[], []];
  const body = detail ? [answers(detail), logTail(entry, detail)] : [whyMissing(entry, packed)];
  article.style.minHeight = `${article.offsetHeight}px`; // so that the page does not jump meanwhile
  refill(byId("run-text"), entry && heading(entry, detail), body);
  byId("run-controls").hidden = !fills.length;
  refill(byId("run-plots"), plots);
  fills.forEach((fill) => fill());
  scrollToError(article.querySelector("pre"));
  article.style.minHeight = "";
  article.dataset.run = entry?.run ?? "";
}

const notice = (...children) => element("p", { className: "notice" }, ...children);

function whyMissing(entry, packed) {
  if (!entry) {
    const why = carried.live ? "so far" : "as it was when this page was made";
    return notice(
      `There is no run named ${chosen.run} in the study, ${why}. Pick one from the list.`,
    );
  }
  if (packed) return notice("This run's rows cannot be read: its file is damaged.");
  return carried.live ? notice("The server does not answer.") : leftOut("rows", entry);
}

function leftOut(what, entry) {
  const options = [
    element("code", {}, `--run ${entry.run}`),
    " or ",
    element("code", {}, "--live"),
  ];
  const text = `This run's ${what} are left out, to keep the page small. To see them, make the report with `;
  return notice(text, options, ".");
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
      study.runs.length > 1 &&
        element("label", { className: "unprinted" }, overlayTick("run", entry.run), "overlay"),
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

function answerName(quantity) {
  return quantity.answer_name + (quantity.is_time ? "" : meanRemark(quantity));
}

function answerRow(detail, quantity) {
  const unit = quantity.answer_unit ? ` ${quantity.answer_unit}` : "";
  const { answer, tolerance, off } = quantity;
  const over = off === "far" || off > tolerance;
  const cells = {
    quantity: quantity.name,
    answer: answer && answerName(quantity),
    [detail.forecast ? "forecast, with its bounds" : "simulated"]:
      answer && element("b", {}, quantity.answer_text + unit),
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

const ERROR_LINE = /\bfatal\b|error\b|exception\b|segmentation fault/i;
const NO_LOG =
  "steer has none of this run's output. To see why it failed, read the solver's log in the folder " +
  "where it ran, or the output of its terminal or batch job.";

function logTail(entry, detail) {
  if (!detail.log_tail) return entry.status === "failed" && notice(NO_LOG);
  const lines = detail.log_tail
    .split(/^/m)
    .map((line) => (ERROR_LINE.test(line) ? element("mark", {}, line) : line));
  const title = element("h4", {}, "The end of the solver's log");
  return box("quantity", title, element("pre", { className: "log" }, lines));
}

/** To the end, unless that leaves the last error above, as after a long stack trace. */
function scrollToError(log) {
  const error = log && [...log.querySelectorAll("mark")].at(-1);
  if (log) log.scrollTop = error ? error.offsetTop - log.clientHeight / 4 : log.scrollHeight;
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

const PRUNED_NOTE =
  "It was ended once it could not matter, so its band may be wider than the tolerance.";

function chosenGroup(quantities) {
  const starts = [...quantities.keys()].filter((n) => n % GROUP === 0);
  const names = (start) =>
    quantities.slice(start, start + GROUP).map(({ name }) => clipped(name, 20));
  const start = groupMenu(starts.map((one) => [one, names(one).join(", ")]));
  return quantities.slice(start, start + GROUP);
}

const WHY_NO_ROWS = { running: "No row has come yet.", skipped: "This run was never launched." };

function plotBlocks(entry, detail, fields) {
  const quantities = detail.quantities.filter((quantity) => quantity.curves);
  if (!quantities.length)
    return [[note(WHY_NO_ROWS[entry.status] ?? "The solver wrote no rows.")], []];
  const shown = chosenGroup(quantities);
  const height = shown.length === 1 && !fields.size ? 320 : 210;
  const parts = shown.map((quantity) => [
    curvesBlock(entry, detail, quantity, height),
    ...(fields.get(quantity.name)
      ? [framesBlock(detail, quantity, fields.get(quantity.name))]
      : []),
  ]);
  const lacking =
    !fields.size && shown.some(meanRemark) && leftOut("frames", entry);
  const banded =
    shown.some((quantity) => quantity.curves.forecast) &&
    note(entry.status === "pruned" ? PRUNED_NOTE : BAND_NOTE);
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
    [curvesLegend(detail, shown), ...plots, lacking, thinned, banded],
    parts.flat().map(([, fill]) => fill),
  ];
}
