// The search, and the table of every series.

const PAGE_SIZE = 12;
const BIAS = { key: "relative_bias", heading: "Bias", text: signedPercent, term: "is how far the forecasts were too high (+) or too low" };
const MEASURES = {
  forecast: [
    { key: "total", heading: "Forecast", text: amount, term: `is the total over ${index.period}` },
    { key: "change", heading: index.yearEarlier ? "Against last year" : "Against the last period", text: signedPercent },
    { key: "wape", heading: "Typical miss", text: percent, term: "is the average error on past dates, in percent of the actual values" },
    { ...BIAS, wide: true },
    { key: "volume", heading: "Volume", text: number, wide: true, term: "is the average size of a value" },
    { key: "mase", heading: "Scaled error", text: amount, wide: true, term: "is 1 where the model misses as much as repeating the last season used to" },
  ],
  "what-if": [
    { key: "lift", heading: "Change", text: signedAmount, term: "is against the base plan" },
    { key: "total", heading: "What if", text: amount, term: `is the total over ${index.period}` },
  ],
  score: [
    { key: "happened", heading: "What happened", text: amount },
    { key: "expected", heading: "Forecast", text: amount },
    BIAS,
    { key: "mae", heading: "Average miss", text: amount, wide: true },
    { key: "backtest_mae", heading: "Usual miss", text: amount, wide: true, term: "is that of past forecasts that looked as far ahead" },
    { key: "baseline", heading: "Simple rule's miss", text: amount, wide: true },
  ],
};
const measures = MEASURES[index.kind].filter(({ key }) => index.table[key]?.some((value) => value !== null));

const folded = (text) => text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase();
const wordsOf = (text) => text.match(/[\p{L}\p{N}]+/gu) ?? [];
const collator = new Intl.Collator("en", { numeric: true }); // s2 before s10
const byName = (a, b) => collator.compare(index.ids[a], index.ids[b]);
let searched = null; // each one's name, groups and tags, as they are searched
let sorting = measures.length ? { key: measures[0].key, falling: true } : { key: "id", falling: false };
let matching = null; // the places that the search finds, the best first
let listed = [];
let first = 0;

/** An exact name comes first, then names that hold more of the typed words whole. */
function find(typed) {
  const groups = Object.values(index.groups);
  const texts = (id, place) => [id, ...groups.map((labels) => labels[place]), ...cautionsOf(place).map(({ tag }) => tag)];
  searched ??= index.ids.map((id, place) => folded(texts(id, place).join("\n")));
  const parts = folded(typed).split(/\s+/);
  const words = wordsOf(folded(typed));
  const found = [...index.ids.keys()].filter((place) => parts.every((part) => searched[place].includes(part)));
  const closeness = new Map(found.map((place) => {
    const own = wordsOf(folded(index.ids[place]));
    const exact = Number(index.ids[place] === typed) + Number(own.join(" ") === words.join(" "));
    return [place, exact + words.filter((word) => own.includes(word)).length];
  }));
  return found.sort((a, b) => closeness.get(b) - closeness.get(a) || byName(a, b));
}

function nameButton(place) {
  const button = element("button", index.ids[place], totals.has(place) ? "name total" : "name");
  button.dir = "auto";
  button.addEventListener("click", () => goTo(place));
  return button;
}

function search() {
  const typed = byId("search").value.trim();
  matching = typed ? find(typed) : null;
  byId("found").textContent = matching ? `${number(matching.length)} found` : "";
  byId("matches").replaceChildren(...(matching?.length > 1 ? matching.slice(0, PAGE_SIZE).map(nameButton) : []));
  sort();
  if (matching?.length === 0) return showDetail(false);
  if (matching) remember(matching[0]);
  choose(matching ? matching[0] : chosen);
}

function sort() {
  if (!byId("series-table")) return;
  const { key, falling } = sorting;
  const values = index.table[key];
  const compare = values ? (a, b) => values[a] - values[b] : byName;
  const unknown = (place) => Number(values?.[place] === null);
  listed = (matching ?? [...index.ids.keys()]).filter((place) => !totals.has(place));
  listed.sort((a, b) => unknown(a) - unknown(b) || (falling ? compare(b, a) : compare(a, b)) || byName(a, b));
  for (const cell of byId("series-table").tHead.rows[0].cells) {
    cell.ariaSort = cell.dataset.key !== key ? null : falling ? "descending" : "ascending";
  }
  turnTo(0);
}

function seriesRow(place) {
  const name = parent("td", nameButton(place), ...cautionsOf(place).map(({ tag }) => element("span", tag, "tag")));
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
  byId("place").textContent = page.length ? range : "No series matches the search.";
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

function startListing() {
  byId("series-table").tHead.append(parent("tr", ...[{ key: "id", heading: "Series" }, ...measures].map(headingCell)));
  const terms = measures.filter(({ term }) => term).map(({ heading, term }) => parent("span", element("em", heading), ` ${term}. `));
  byId("listing-terms").append(...terms);
  byId("previous").addEventListener("click", () => turnTo(first - PAGE_SIZE));
  byId("next").addEventListener("click", () => turnTo(first + PAGE_SIZE));
  sort();
}
