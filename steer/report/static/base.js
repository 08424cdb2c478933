// What all parts share. Users' text enters the page as text nodes only, never as markup.

"use strict";

const byId = (id) => document.getElementById(id);
const embedded = (id, root = document) => JSON.parse(root.getElementById(id).textContent);

const carried = embedded("carried");
let study = embedded("plotted");

// The reader's choices, which outlast a live page's refresh.
const chosen = { run: null, overlay: [], filter: "All", search: "", figure: "", times: new Map() };

const entryOf = (name) => study.runs.find((entry) => entry.run === name);

const OUTCOMES = {
  completed: "completed",
  stopped: "stopped",
  pruned: "pruned",
  skipped: "skipped",
  audit: "audit",
  wrong: "wrong forecast",
  running: "running",
  interrupted: "interrupted",
  failed: "failed",
};

/** Children that are strings become text nodes; null, false and "" are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const box = (className, ...children) => element("div", { className }, ...children);
const note = (...children) => element("p", { className: "note" }, ...children);

function clipped(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

function number(value, digits = 6) {
  if (typeof value !== "number") return value ?? "–";
  const short = Number(value.toPrecision(digits));
  const size = Math.abs(short);
  return size && (size < 1e-4 || size >= 1e7) ? short.toExponential() : String(short);
}

const exact = (value) => number(value, 16); // for the page's numbers, which are rounded already

// Halves round as they do in the commands' output.
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const percent = (share) => `${WHOLE.format(100 * share)}%`;

function duration(seconds) {
  if (seconds < 120) return `${number(seconds, seconds < 100 ? 2 : 3)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

function reveal(id, shown) {
  byId(id).hidden = document.querySelector(`nav a[data-section="${id}"]`).hidden = !shown;
  return shown;
}

/** Packed text as a response, to be read as JSON or as a file. */
function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const unpacked = (text) => inflated(text).json();

/** The live server's response, or nothing if it has none. */
async function served(address) {
  const response = await fetch(address).catch(() => null);
  return response?.ok ? response : undefined;
}

/** What follows the name of a field, where it is shown as one number. */
function meanRemark({ field, on_mesh, on_plane }) {
  if (on_plane) return ", mean by area";
  return on_mesh ? ", mean by volume" : field ? ", mean over the grid" : "";
}
