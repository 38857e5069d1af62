// The view of every series. report/explorer.py writes the data that it reads.
// The user's text only ever goes into textContent, so it stays text.
"use strict";

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("explorer-index").textContent);
const length = index.history + index.horizon;
const quantiles = index.ahead.filter((name) => name.startsWith("q"));
const PAGE_SIZE = 12;

// Numbers and text

function decimalsFor(size) {
  return size > 0 ? Math.min(12, Math.max(0, 4 - Math.floor(Math.log10(size)))) : 0;
}

function number(value) {
  if (value === null) return "-";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential(4);
  // All digits of billions do not fit a phone's table.
  if (size >= 1e9) return value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 5 });
  return value.toLocaleString("en-US", { maximumFractionDigits: decimalsFor(size) });
}

function ratio(value) {
  return value === null ? "-" : value.toLocaleString("en-US", { minimumFractionDigits: 3, maximumFractionDigits: 3 });
}

function percent(share, signDisplay = "auto") {
  if (share === null) return "-";
  return share.toLocaleString("en-US", { style: "percent", minimumFractionDigits: 1, signDisplay });
}

function shownTime(label) {
  return label.replace(/(\d\d:\d\d):00(?!:)/, "$1");
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function parent(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Packed data and downloads

async function unpacked(node) {
  const bytes = Uint8Array.from(atob(node.textContent), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** One series' arrays by name, each over the history and then the horizon, with null where it has no value. */
async function seriesValues(place) {
  const buffer = await unpacked(byId(`block-${Math.floor(place / index.blockSize)}`));
  const cells = index.bytes === 4 ? new Float32Array(buffer) : new Float64Array(buffer);
  const size = index.past.length * index.history + index.ahead.length * index.horizon + index.covariates.length * length;
  let at = (place % index.blockSize) * size;

  function take(first, count) {
    const values = new Array(length).fill(null);
    cells.subarray(at, (at += count)).forEach((value, step) => {
      if (Number.isFinite(value)) values[first + step] = index.bytes === 4 ? Number(value.toPrecision(7)) : value;
    });
    return values;
  }

  const values = {};
  for (const name of index.past) values[name] = take(0, index.history);
  for (const name of index.ahead) values[name] = take(index.history, index.horizon);
  const start = index.starts[place % index.starts.length];
  const covariates = index.covariates.map(() => take(0, length));
  return { place, values, covariates, times: index.times.slice(start, start + length) };
}

function save(name, content) {
  // The mark in front tells Excel that the file is UTF-8.
  const file = new Blob(["\ufeff", content], { type: "text/csv;charset=utf-8" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function csvText(text) {
  const safe = /^(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text; // or a spreadsheet would calculate it
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function saveSeries() {
  const names = [...index.past, ...index.ahead].filter((name) => name !== "wild");
  const columns = [...names.map((name) => shown.values[name]), ...shown.covariates];
  const id = index.ids[shown.place];
  const header = ["unique_id", "ds", ...names.map((name) => (name === "actual" ? "y" : name)), ...index.covariates];
  const lines = shown.times.map((time, at) => [csvText(id), time, ...columns.map((values) => values[at] ?? "")]);
  const content = [header.map(csvText), ...lines].map((cells) => `${cells.join(",")}\n`).join("");
  save(`series-${id.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 60)}.csv`, content);
}

// The charts

let shown = null; // the chosen series' values
let chosen = 0;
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
  const series = [edge(), edge(), edge(), edge(), line("backtest"), line("actual"), line("forecast", 2.5), wild];
  const bands = [
    { series: [2, 1], fill: colour("backtest-band") },
    { series: [4, 3], fill: colour("forecast-band") },
  ];
  makeChart(byId("chart"), 300, series, { bands });
  if (index.covariates.length) {
    byId("covariate").hidden = false;
    byId("covariate-name").append(...index.covariates.map((name) => element("option", name)));
    makeChart(byId("covariate-chart"), 120, [line("covariate")]);
  }
}

function draw() {
  const { values } = shown;
  const none = new Array(length).fill(null);
  const places = [...none.keys()];
  const [low, high] = quantiles.length > 1 ? [values[quantiles[0]], values[quantiles.at(-1)]] : [];
  const wild = values.wild?.map((flag, at) => (flag ? values.actual[at] : null));
  const lines = [values.backtest_low, values.backtest_high, low, high, values.backtest, values.actual, values.mean, wild];
  charts[0].setData([places, ...lines.map((each) => each ?? none)]);
  charts[1]?.setData([places, shown.covariates[byId("covariate-name").selectedIndex]]);
  for (const key of document.querySelectorAll("[data-needs]")) {
    const own = key.dataset.needs === "wild" ? wild : values[key.dataset.needs];
    key.hidden = !own?.some((value) => value !== null);
  }
  showRange();
}

function showRange() {
  const recent = Math.max(6 * index.horizon, byId("chart").clientWidth < 500 ? 48 : 96);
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
  const value = (name) => shown.values[name]?.[at] ?? null;
  const between = (low, high) => (value(low) === null || low === high ? null : `${number(value(low))} to ${number(value(high))}`);
  const lead = index.lead[at];
  const facts = [
    ["Time", shownTime(shown.times[at])],
    [index.target === "y" ? "Value" : index.target, value("actual")],
    [`Backtest, ${lead} ${index.step}${lead > 1 ? "s" : ""} ahead`, value("backtest")],
    ["Forecast", value("mean")],
    ["Interval", between("backtest_low", "backtest_high") ?? between(quantiles[0], quantiles.at(-1))],
    ...index.covariates.map((name, place) => [name, shown.covariates[place][at]]),
  ];
  const known = facts.filter(([, fact]) => fact !== null);
  const parts = known.map(([name, fact]) => [element("dt", name), element("dd", typeof fact === "number" ? number(fact) : fact)]);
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

// The chosen series

/** It may break between the date and the hour, and nowhere else. */
function timeCell(label) {
  const parts = shownTime(label).split(" ").flatMap((part) => [element("span", part), " "]);
  return Object.assign(parent("td", ...parts), { className: "text" });
}

function fillSteps() {
  const share = (name) => `${Number((100 * name.slice(1)).toPrecision(6))}%`;
  const columns = [["Forecast", "mean"]];
  if (quantiles.length > 1) columns.push([`Low (${share(quantiles[0])})`, quantiles[0]]);
  if (quantiles.length) columns.push([`${quantiles.length > 1 ? "High" : "Quantile"} (${share(quantiles.at(-1))})`, quantiles.at(-1)]);
  if (shown.values.cumulative_mean) {
    columns.push(["Running total", "cumulative_mean"], [`Its ${share(quantiles.at(-1))}`, `cumulative_${quantiles.at(-1)}`]);
  }
  const narrow = (name) => (columns.length > 4 && name === quantiles[0] ? "wide" : ""); // a phone has room for four
  const steps = [...shown.times.keys()].filter((at) => (shown.values.mean?.[at] ?? null) !== null);
  const rows = steps.map((at) => [
    timeCell(shown.times[at]),
    ...columns.map(([, name]) => element("td", number(shown.values[name][at]), narrow(name))),
  ]);
  const headings = [element("th", "Time", "text"), ...columns.map(([heading, name]) => element("th", heading, narrow(name)))];
  byId("steps").tHead.replaceChildren(parent("tr", ...headings));
  byId("steps").tBodies[0].replaceChildren(...rows.map((cells) => parent("tr", ...cells)));
  byId("steps-frame").hidden = !steps.length;
  read(steps[0] ?? index.history - 1);
}

function cautionsOf(place) {
  return index.cautions.filter((_, bit) => index.table.cautions[place] & (1 << bit));
}

async function choose(place) {
  chosen = place;
  const values = place < index.drawn ? await seriesValues(place) : null;
  if (chosen !== place) return; // another was chosen meanwhile
  shown = values;
  byId("series-name").firstChild.textContent = index.ids[place];
  byId("series-cautions").replaceChildren(...cautionsOf(place).map(([, sentence]) => element("li", sentence)));
  byId("series-absent").hidden = Boolean(shown);
  byId("series-drawn").hidden = !shown;
  for (const row of byId("series-table").tBodies[0].rows) row.classList.toggle("winner", row.dataset.place === `${place}`);
  if (shown) {
    resize();
    draw();
    fillSteps();
  }
}

// The table of all series

const measures = [
  { key: "volume", heading: "Volume", text: number },
  { key: "mase", heading: "Scaled error", text: ratio },
  { key: "baseline", heading: "Baseline's", text: ratio, wide: true },
  { key: "relative_bias", heading: "Bias", text: (share) => percent(share, "exceptZero") },
  { key: "mae", heading: "MAE", text: number, wide: true },
  { key: "coverage", heading: "Inside the interval", text: percent, wide: true },
].filter(({ key }) => index.table[key].some((value) => value !== null));

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const collator = new Intl.Collator("en", { numeric: true });
let searched = null; // each series' id, groups and tags, as they are searched
let sorting = { key: "volume", falling: true };
let sorted = [];
let listed = [];
let first = 0;

function sort() {
  const { key, falling } = sorting;
  const values = index.table[key];
  const compare = values ? (a, b) => values[a] - values[b] : (a, b) => collator.compare(index.ids[a], index.ids[b]);
  const unknown = (place) => Number(values?.[place] === null);
  sorted = [...index.ids.keys()].sort((a, b) => unknown(a) - unknown(b) || (falling ? compare(b, a) : compare(a, b)));
  for (const cell of byId("series-table").tHead.rows[0].cells) {
    cell.ariaSort = cell.dataset.key !== key ? null : falling ? "descending" : "ascending";
  }
  filter();
}

function filter() {
  const wanted = folded(byId("search").value).trim();
  listed = sorted;
  if (wanted) {
    const groups = Object.values(index.groups);
    const words = (id, place) => [id, ...groups.map((labels) => labels[place]), ...cautionsOf(place).map(([tag]) => tag)];
    searched ??= index.ids.map((id, place) => folded(words(id, place).join("\n")));
    const parts = wanted.split(/\s+/);
    const exact = (place) => Number(searched[place].split("\n", 1)[0] === wanted);
    listed = sorted.filter((place) => parts.every((part) => searched[place].includes(part))).sort((a, b) => exact(b) - exact(a));
  }
  turnTo(0);
}

function nameButton(place) {
  const button = element("button", index.ids[place], "name");
  button.dir = "auto";
  button.addEventListener("click", () => choose(place).then(() => byId("series-name").focus()));
  return button;
}

function search() {
  filter();
  const typed = byId("search").value.trim() !== "";
  byId("found").textContent = typed ? `${number(listed.length)} found` : "";
  byId("matches").replaceChildren(...(typed && listed.length > 1 ? listed.slice(0, PAGE_SIZE).map(nameButton) : []));
  if (listed.length) choose(listed[0]);
}

function seriesRow(place) {
  const name = parent("td", nameButton(place), ...cautionsOf(place).map(([tag]) => element("span", tag, "tag")));
  name.className = "text series";
  const cells = measures.map(({ key, text, wide }) => element("td", text(index.table[key][place]), wide ? "wide" : ""));
  const row = parent("tr", name, ...cells);
  row.dataset.place = place;
  row.classList.toggle("winner", place === chosen);
  return row;
}

function turnTo(start) {
  first = start;
  const page = listed.slice(first, first + PAGE_SIZE);
  byId("series-table").tBodies[0].replaceChildren(...page.map(seriesRow));
  const range = `${number(first + 1)} to ${number(first + page.length)} of ${number(listed.length)}`;
  byId("place").textContent = page.length ? range : "No series matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= listed.length;
}

function headingCell({ key, heading, wide }) {
  const button = element("button", heading);
  button.addEventListener("click", () => {
    sorting = { key, falling: sorting.key === key ? !sorting.falling : key !== "id" };
    sort();
  });
  const cell = Object.assign(parent("th", button), { scope: "col", className: key === "id" ? "text" : wide ? "wide" : "" });
  cell.dataset.key = key;
  return cell;
}

// Start

function start() {
  byId("explorer").hidden = byId("downloads").hidden = false;
  byId("pictures").hidden = true;
  byId("listing").hidden = byId("search").parentNode.hidden = index.ids.length < 2;
  makeCharts();
  byId("series-table").tHead.append(parent("tr", ...[{ key: "id", heading: "Series" }, ...measures].map(headingCell)));
  sort();

  byId("search").addEventListener("input", search);
  byId("previous").addEventListener("click", () => turnTo(first - PAGE_SIZE));
  byId("next").addEventListener("click", () => turnTo(first + PAGE_SIZE));
  byId("covariate-name").addEventListener("change", draw);
  byId("chart").addEventListener("keydown", stepThrough);
  byId("download-series").addEventListener("click", saveSeries);
  byId("show-all").addEventListener("click", ({ target }) => {
    target.ariaPressed = `${target.ariaPressed !== "true"}`;
    showRange();
  });
  for (const button of document.querySelectorAll("[data-file]")) {
    button.addEventListener("click", async () => save(button.dataset.file, await unpacked(byId(button.dataset.file))));
  }

  // A canvas keeps its colours and size, so it is drawn again for another theme, width or paper.
  const forPaper = (on) => () => {
    document.documentElement.classList.toggle("paper", on);
    for (const chart of charts) chart.batch(() => chart.setSize({ width: on ? 660 : byId("chart").clientWidth, height: chart.height }));
  };
  new ResizeObserver(() => document.documentElement.classList.contains("paper") || resize()).observe(byId("chart"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach((chart) => chart.redraw()));
  addEventListener("beforeprint", forPaper(true));
  addEventListener("afterprint", forPaper(false));
  choose(listed[0]);
}

if ("DecompressionStream" in window) start();
