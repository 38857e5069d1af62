// What report/pages/explorer.py wrote into the page, and downloads. A place is a series' or total's position in the index.

const index = JSON.parse(byId("explorer-index").textContent);
const length = index.history + index.horizon;
const totals = new Set(index.totals);
const quantiles = index.ahead.filter((name) => name.startsWith("q"));
const levelOf = (quantile) => Number(quantile.slice(1));
const [LOW, HIGH] = quantiles.length > 1 ? [quantiles[0], quantiles.at(-1)] : [];
const RANGE = LOW ? `${chance(levelOf(HIGH) - levelOf(LOW))} range` : "";
const effects = index.ahead.filter((name) => name === "holidays" || name.startsWith("effect_"));
const effectName = (name) => (name === "holidays" ? "Holidays" : `Effect of ${name.slice("effect_".length)}`);

let shown = null; // the values of the chosen series or total

const fact = (name, place) => index.table[name]?.[place] ?? null;
const valueAt = (name, at) => shown.values[name]?.[at] ?? null;
/** The positions in time at which an array has a value. */
const stepsOf = (name) => [...shown.times.keys()].filter((at) => valueAt(name, at) !== null);

function cautionsOf(place) {
  const own = index.cautions.filter(({ details }) => place in details);
  return own.map(({ tag, sentence, details }) => ({
    tag,
    sentence: details[place] ? sentence.replace("{}", () => details[place]) : sentence,
  }));
}

async function unpacked(node) {
  const bytes = Uint8Array.from(atob(node.textContent), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** A block holds the size of a number, the first bytes of all its numbers, then all second bytes, and so on. */
function numbersIn(buffer) {
  const [size] = new Uint8Array(buffer);
  const planes = new Uint8Array(buffer, 1);
  const count = planes.length / size;
  const bytes = planes.map((_, at) => planes[(at % size) * count + Math.floor(at / size)]);
  return size === 4 ? new Float32Array(bytes.buffer) : new Float64Array(bytes.buffer);
}

/** Its arrays by name, each over the history and then the horizon, with null where it has no value. */
async function valuesOf(place) {
  const cells = numbersIn(await unpacked(byId(`block-${Math.floor(place / index.blockSize)}`)));
  const size = index.past.length * index.history + index.ahead.length * index.horizon + index.covariates.length * length;
  let at = (place % index.blockSize) * size;

  function take(first, count) {
    const values = new Array(length).fill(null);
    cells.subarray(at, (at += count)).forEach((value, step) => {
      if (Number.isFinite(value)) values[first + step] = cells.BYTES_PER_ELEMENT === 4 ? Number(value.toPrecision(7)) : value;
    });
    return values;
  }

  const values = {};
  for (const name of index.past) values[name] = take(0, index.history);
  for (const name of index.ahead) values[name] = take(index.history, index.horizon);
  if (values.happened) values.actual = values.actual.map((value, step) => value ?? values.happened[step]);
  let running = 0;
  values.cumulative_mean = values.mean?.map((value) => (value === null ? null : (running += value)));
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
  const safe = /^'*(\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text; // or a spreadsheet would calculate it
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function saveShown() {
  const onlyDrawn = ["wild", "lead", "reporting", "changed", "happened"];
  const names = Object.keys(shown.values).filter((name) => shown.values[name] && !onlyDrawn.includes(name));
  const columns = [...names.map((name) => shown.values[name]), ...shown.covariates];
  const id = index.ids[shown.place];
  const header = ["unique_id", "ds", ...names.map((name) => (name === "actual" ? "y" : name)), ...index.covariates];
  const lines = shown.times.map((time, at) => [csvText(id), time, ...columns.map((values) => values[at] ?? "")]);
  const content = [header.map(csvText), ...lines].map((cells) => `${cells.join(",")}\n`).join("");
  save(`series-${id.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 60)}.csv`, content);
}
