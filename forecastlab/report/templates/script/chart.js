// The chart of the chosen series or total, and the values under the pointer.

let cursor = 0;
const charts = [];

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function isAlone(values, at) {
  return values[at] !== null && (values[at - 1] ?? null) === null && (values[at + 1] ?? null) === null;
}

function line(name, width = 1.5) {
  // A value between two gaps would otherwise not be drawn.
  const filter = (chart, series) => [...chart.data[series].keys()].filter((at) => isAlone(chart.data[series], at));
  return { stroke: colour(name), width, points: { show: false, filter, size: 6, fill: colour(name) } };
}

function makeChart(node, height, series, more = {}) {
  const font = "12px system-ui, sans-serif";
  const axis = { stroke: colour("soft"), font, grid: { stroke: colour("grid"), width: 1 }, ticks: { show: false } };
  const timeLabels = (_, places) => places.map((at) => shownTime(shown?.times[at] ?? "").replace(/ (\d\d:\d\d).*/, "\n$1"));
  const steps = [1, 2, ...(index.step === "day" ? [7, 14, 28] : [3, 6, 12, 24]), 48, 96, 168, 336, 672, 1344, 10000, 100000];
  const options = {
    width: 600,
    height,
    legend: { show: false },
    padding: [8, 36, 0, 0],
    scales: { x: { time: false } },
    cursor: { y: false, sync: { key: "series" }, points: { show: false }, bind: { dblclick: () => () => showRange() } },
    axes: [
      { ...axis, space: 84, size: index.times[0].includes(":") ? 44 : 30, incrs: steps, values: timeLabels },
      { ...axis, size: 54, values: (_, ticks) => ticks.map(shortNumber) },
    ],
    series: [{}, ...series],
    hooks: { setCursor: [(chart) => chart.cursor.idx != null && read(chart.cursor.idx)], draw: [drawLoneIntervals] },
    ...more,
  };
  const chart = new uPlot(options, options.series.map(() => []), node);
  chart.over.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch") chart.setCursor({ left: event.offsetX, top: 0 });
  });
  charts.push(chart);
}

function shortNumber(value) {
  const size = Math.abs(value);
  const notation = size >= 1e5 ? "compact" : size > 0 && size < 1e-3 ? "scientific" : "standard";
  return value.toLocaleString("en-US", { notation, maximumSignificantDigits: 5 });
}

/** A band needs two steps, so the interval of a single one is drawn as a bar. */
function drawLoneIntervals(chart) {
  const context = chart.ctx;
  for (const { series: [high, low], fill } of chart.bands) {
    context.fillStyle = fill();
    chart.data[high].forEach((value, at) => {
      if (!isAlone(chart.data[high], at) || at < chart.scales.x.min || at > chart.scales.x.max) return;
      const [top, bottom] = [value, chart.data[low][at]].map((each) => chart.valToPos(each, "y", true));
      context.fillRect(chart.valToPos(at, "x", true) - 5 * uPlot.pxRatio, top, 10 * uPlot.pxRatio, bottom - top);
    });
  }
}

function makeCharts() {
  const edge = () => ({ stroke: "transparent", points: { show: false } });
  const wild = { stroke: colour("warn"), paths: () => null, points: { show: true, size: 11, width: 2, fill: "transparent" } };
  const base = { ...line("backtest", 2), dash: [6, 4] };
  const series = [edge(), edge(), edge(), edge(), line("backtest"), line("actual"), base, line("forecast", 2.5), wild];
  const bands = [
    { series: [2, 1], fill: colour("backtest-band") },
    { series: [4, 3], fill: colour("forecast-band") },
  ];
  makeChart(byId("chart"), 270, series, { bands });
  if (index.covariates.length) {
    byId("covariate-name").append(...index.covariates.map((name) => element("option", name)));
    makeChart(byId("covariate-chart"), 120, [line("covariate")]);
  }
}

function draw() {
  const { values } = shown;
  const none = new Array(length).fill(null);
  const places = [...none.keys()];
  // A wild value would flatten the rest, so it is drawn at the edge of the others' range.
  const usual = values.actual.filter((value, at) => value !== null && !values.wild?.[at]);
  const [least, most] = [Math.min(...usual), Math.max(...usual)];
  const actual = values.actual.map((value, at) => (values.wild?.[at] && usual.length ? Math.min(most, Math.max(least, value)) : value));
  const isMarked = (at) => values.wild?.[at] && (!totals.has(shown.place) || actual[at] !== values.actual[at]);
  const wild = actual.map((value, at) => (isMarked(at) ? value : null));
  const bands = [values.backtest_low, values.backtest_high, values[LOW], values[HIGH]];
  const lines = [values.backtest, actual, values.base, values.mean, wild];
  charts[0].setData([places, ...[...bands, ...lines].map((each) => each ?? none)]);
  byId("covariate").hidden = !shown.covariates.flat().some((value) => value !== null);
  resize();
  charts[1]?.setData([places, shown.covariates[byId("covariate-name").selectedIndex]]);
  for (const key of document.querySelectorAll("[data-needs]")) {
    const own = { ...values, wild, range: values[LOW] }[key.dataset.needs];
    key.hidden = !own?.some((value) => value !== null);
  }
  showRange();
}

function showRange() {
  const close = index.kind === "what-if"; // the two plans differ only in the horizon
  const recent = close ? Math.max(2 * index.horizon, 16) : Math.max(6 * index.horizon, byId("chart").clientWidth < 500 ? 48 : 96);
  const all = byId("show-all").ariaPressed === "true";
  byId("show-all").hidden = recent >= index.history;
  const range = { min: all ? 0 : Math.max(0, index.history - recent), max: length - 1 };
  for (const chart of charts) chart.setScale("x", range);
}

function resize(width = byId("chart").clientWidth) {
  if (width) for (const chart of charts) chart.setSize({ width, height: chart.height });
}

function read(at) {
  if (!shown) return;
  cursor = at;
  const value = (name) => valueAt(name, at);
  const between = (low, high) => (value(low) === null ? null : `${number(value(low))} to ${number(value(high))}`);
  const lead = value("lead");
  const facts = [
    ["Date", shownTime(shown.times[at])],
    [index.target === "y" ? "Value" : index.target, value("actual")],
    ["Series with a value", totals.has(shown.place) ? value("reporting") : null],
    [lead ? `Forecast ${lead} ${index.step}${lead > 1 ? "s" : ""} before` : "Past forecast", value("backtest")],
    ["Base plan", value("base")],
    [index.kind === "what-if" ? "What if" : "Forecast", value("mean")],
    [RANGE, between("backtest_low", "backtest_high") ?? between(LOW, HIGH)],
    ...effects.map((name) => [effectName(name), value(name) ? signedAmount(value(name)) : null]),
    ...index.covariates.map((name, place) => [name, shown.covariates[place][at]]),
  ];
  const known = facts.filter(([, given]) => given !== null);
  const parts = known.map(([name, given]) => [element("dt", name), element("dd", typeof given === "number" ? number(given) : given)]);
  byId("readout").replaceChildren(...parts.map((pair) => parent("div", ...pair)));
}

function stepThrough(event) {
  const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -index.horizon, PageDown: index.horizon, Home: -length, End: length };
  if (!(event.key in moves) || !shown) return;
  event.preventDefault();
  const at = Math.min(length - 1, Math.max(0, cursor + moves[event.key]));
  const { min, max } = charts[0].scales.x;
  for (const chart of charts) chart.batch(() => chart.setScale("x", { min: Math.min(min, at), max: Math.max(max, at) }));
  charts[0].setCursor({ left: charts[0].valToPos(at, "x"), top: 0 });
  read(at);
}
