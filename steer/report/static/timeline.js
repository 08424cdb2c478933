// A bar for each run on the cores that it had. After a stop, the next run's bar starts at once.

function drawTimeline() {
  const { bars, cuts, campaign_cores: known } = study.timeline;
  if (!reveal("cores", bars.length)) return;
  const end = extent(bars.map(([, start, length]) => start + length))[1];
  const lanes = extent(bars.map(([, , , core, cores]) => core + cores))[1];
  const [unit, size] = end > 10800 ? ["hours", 3600] : end > 300 ? ["minutes", 60] : ["seconds", 1];
  const crowded = bars.length > 150 * lanes;
  const traces = Object.entries(OUTCOMES).map(([outcome, name]) => {
    const own = bars.filter(([run]) => study.runs[run].outcome === outcome);
    return {
      name,
      type: "bar",
      orientation: "h",
      base: own.map(([, start]) => start / size),
      x: own.map(([, , length]) => length / size),
      y: own.map(([, , , core, cores]) => core + (cores + 1) / 2),
      width: own.map(([, , , , cores]) => cores - 0.2),
      customdata: own.map(([run]) => run),
      hovertext: own.map(([run]) => hoverText(study.runs[run])),
      hoverinfo: "text",
      marker: { color: colour(outcome), line: { color: "white", width: crowded ? 0 : 1 } },
    };
  });
  const gap = ([from, to]) => ({ ...rule("x", from / size, { width: 0 }), type: "rect", x1: to / size, fillcolor: colour("grid"), layer: "below" });
  const plot = byId("cores-plot");
  draw(plot, traces.filter((one) => one.x.length), {
    height: Math.min(110 + 28 * lanes, 520),
    barmode: "overlay",
    showlegend: true,
    xaxis: axis(`${unit} since the first launch${cuts.length ? ", without the long waits" : ""}`, { range: [0, end / size] }),
    yaxis: axis("core", { range: [lanes + 0.5, 0.5], showgrid: false, tick0: 0, dtick: Math.ceil(lanes / 16) }),
    shapes: cuts.slice(-200).map(gap),
  });
  opensRuns(plot);
  const waited = cuts.reduce((sum, [, , seconds]) => sum + seconds, 0);
  byId("cores-note").textContent = [
    known ? "When a run is stopped, its cores go to the next one." : "",
    lanes > known ? "Runs from outside a campaign are stacked by their number of cores; which ones they had is not known." : "",
    cuts.length ? `Grey bands stand for waits in which nothing ran, ${span(waited)} in all.` : "",
    "Drag to zoom, and click a run to open it.",
  ].join(" ");
}
