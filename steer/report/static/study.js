// The plots of the replay and of convergence.

const TONES = ["stopped", "forecast", "running", "audit", "interrupted", "training"];

function drawRules() {
  const names = study.rules.map(([name]) => name);
  const bars = (name, column, tone, xaxis) => ({
    name,
    xaxis,
    type: "bar",
    orientation: "h",
    y: names,
    x: study.rules.map((one) => 100 * one[column]),
    text: study.rules.map((one) => `${number(100 * one[column], one[column] < 0.995 ? 2 : 3)}%`),
    textposition: "outside",
    cliponaxis: false,
    hoverinfo: "skip",
    marker: { color: colour(tone), opacity: names.map((_, n) => (n ? 0.4 : 1)) },
  });
  const share = (title, domain) => axis(title, { domain, range: [0, 125], tickvals: [0, 50, 100], ticksuffix: "%" });
  const risk = 100 * study.risk;
  draw(byId("rules-plot"), [bars("saved", 1, "stopped", "x"), bars("wrong", 2, "wrong", "x2")], {
    height: 270,
    margin: { l: 10, r: 10, t: 24, b: 36 },
    xaxis: share("simulated time saved", [0, 0.47]),
    xaxis2: share("runs stopped wrongly", [0.53, 1]),
    yaxis: axis("", { autorange: "reversed", ticksuffix: "  " }),
    shapes: [{ ...rule("x", risk), xref: "x2", layer: "below" }],
    annotations: [caption(`risk ${number(risk)}%`, { xref: "x2", x: risk, yref: "paper", y: 1, yanchor: "bottom" })],
  });
}

function drawErrors() {
  const most = percent(1 - study.risk);
  const traces = study.errors.slice(0, TONES.length).flatMap((errors, n) => {
    const name = plain(clipped(errors.name, 30));
    const x = errors.shares.map((share) => 100 * share);
    const line = (y, what, width, more) => ({
      name, x, y, mode: "lines", legendgroup: String(n), line: { color: colour(TONES[n]), width }, hoverinfo: "text",
      hovertext: y.map((error) => `${name}, ${what}: ${number(error, 3)} tolerances`), ...more,
    });
    return [line(errors.median, "median", 2.5), line(errors.high, `${most} of runs`, 1, { showlegend: false })];
  });
  draw(byId("errors-plot"), traces, {
    height: 270,
    showlegend: true,
    xaxis: axis(`share of the run simulated (thick: median; thin: ${most} of runs)`, { range: [0, 100], ticksuffix: "%" }),
    yaxis: logAxis("error in tolerances", [1, ...traces.flatMap((one) => one.y)]),
    shapes: [rule("y", 1)],
    annotations: [caption("tolerance", { xref: "paper", x: 1, y: 0, xanchor: "right", yanchor: "bottom" })],
  });
}

function drawReplay() {
  if (!reveal("replay", study.runs.length) || !study.rules.length) return;
  drawRules();
  drawErrors();
}

function drawPanel(plot, panel) {
  const kept = panel.steps.map((step, n) => [step, panel.errors[n]]).filter(([, error]) => error);
  const [x, y] = [kept.map(([step]) => step), kept.map(([, error]) => Math.abs(error))];
  const open = panel.forecast ? "-open" : "";
  const traces = [{
    name: panel.forecast ? "grids, with forecast values" : "grids",
    x,
    y,
    mode: "markers",
    marker: { size: 9, color: colour(panel.forecast ? "forecast" : "simulated"), symbol: `circle${open}` },
    hovertext: kept.map(([step, error]) => plain(`${panel.step} = ${number(step)}: ${number(error, 3)}`)),
    hoverinfo: "text",
  }];
  if (panel.order && panel.has_limit) {
    const fitted = x.map((step) => y[0] * (step / x[0]) ** panel.order);
    const line = { color: colour("completed"), width: 1.5 };
    traces.unshift({ name: `order ${panel.order.toFixed(2)}`, x, y: fitted, mode: "lines", line, hoverinfo: "skip" });
  }
  const from = panel.has_limit ? "the limit" : "the next grid";
  draw(plot, traces, {
    height: 280,
    showlegend: true,
    xaxis: logAxis(panel.step, x),
    yaxis: logAxis(`${clipped(panel.quantity, 18)}: distance from ${from}`, y),
  });
}

function drawConvergence() {
  if (!reveal("convergence", study.convergence.length)) return;
  const plots = byId("findings").querySelectorAll(".plot");
  study.convergence.flat().forEach((panel, n) => drawPanel(plots[n], panel));
}
