// Draws the page and, if it is live, keeps it fresh.

const REFRESH_MS = 2000;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function linkedRun() {
  return new URLSearchParams(location.hash.slice(1)).get("run");
}

/** The reader's run or, at first, the one that best shows what steer does. */
function runToShow() {
  const named = [chosen.run, linkedRun(), carried.first].map(
    (name) => (entry) => entry.run === name,
  );
  const tests = [...named, FILTERS.Stopped, FILTERS.All];
  return tests.map((test) => study.runs.findLast(test)).find(Boolean).run;
}

async function drawAll() {
  if (reveal("runs", study.runs.length)) {
    const before = chosen.run;
    chosen.run = runToShow();
    drawList();
    await drawRun();
    if (before !== chosen.run) showInList();
  }
  if (!byId("map-controls").contains(document.activeElement) && study.axes.length)
    drawMapControls();
  for (const part of [drawMap, drawTimeline, drawReplay, drawConvergence]) part();
  document.body.dataset.drawn = "true";
}

const served = new Map(
  [...document.querySelectorAll("[data-fresh]")].map((part) => [part.id, part.innerHTML]),
);

function adopt(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const part of fresh.querySelectorAll("[data-fresh]")) {
    if (served.get(part.id) === part.innerHTML) continue;
    served.set(part.id, part.innerHTML);
    refill(byId(part.id), [...part.childNodes]);
  }
  study = embedded("plotted", fresh);
  return drawAll();
}

function tell(text, bad) {
  Object.assign(byId("clock"), { textContent: text, className: bad ? "bad" : "" });
}

/** A large study is asked about less often: the server shares its cores with the solvers. */
async function keepFresh() {
  let [tag, took, heard] = ["", 0, new Date()];
  for (;;) {
    await pause(Math.max(REFRESH_MS, 10 * took));
    if (document.hidden) continue;
    const began = performance.now();
    try {
      const response = await fetch("content", { headers: { "If-None-Match": tag } });
      const text = await response.text();
      if (response.status >= 400) throw new Error(text);
      if (response.ok) await adopt(text);
      [tag, heard] = [response.headers.get("ETag"), new Date()];
      tell(`Live, as of ${heard.toLocaleTimeString()}`, false);
    } catch (error) {
      const why = error instanceof TypeError ? "the server does not answer" : error.message;
      tell(`Not refreshed since ${heard.toLocaleTimeString()}: ${why}`, true);
      tag = ""; // so that all is drawn again
    }
    took = Math.min(performance.now() - began, 3000);
  }
}

addEventListener(
  "hashchange",
  () => study.runs.some((entry) => entry.run === linkedRun()) && select(linkedRun()),
);
drawAll().then(() => carried.live && keepFresh());
