// The chosen series or total: its numbers, the amount that is enough, and the parts of its forecast.

let chosen = 0;

/** It may break between the date and the hour, and nowhere else. */
function timeCell(label) {
  const parts = shownTime(label).split(" ").flatMap((part) => [element("span", part), " "]);
  return Object.assign(parent("td", ...parts), { className: "text" });
}

function fillSteps() {
  const steps = stepsOf("mean");
  const columns = [
    { heading: "Base plan", name: "base" },
    { heading: index.kind === "what-if" ? "What if" : "Forecast", name: "mean" },
    { heading: "Low", name: LOW },
    { heading: "High", name: HIGH },
    index.kind === "score" ? { heading: "What happened", name: "happened" } : { heading: "Running total", name: "cumulative_mean" },
  ].filter(({ name }) => stepsOf(name).length).slice(0, 4); // a phone has room for no more
  const rows = steps.map((at) => [timeCell(shown.times[at]), ...columns.map(({ name }) => element("td", number(valueAt(name, at))))]);
  const headings = [element("th", "Date", "text"), ...columns.map(({ heading }) => element("th", heading))];
  byId("steps").tHead.replaceChildren(parent("tr", ...headings));
  byId("steps").tBodies[0].replaceChildren(...rows.map((cells) => parent("tr", ...cells)));
  byId("steps-frame").hidden = !steps.length;
  byId("more-steps").hidden = byId("steps-frame").scrollHeight <= byId("steps-frame").clientHeight + 1;
  read(stepsOf("changed").find((at) => valueAt("changed", at)) ?? steps[0] ?? index.history - 1);
}

/** Keeps what was chosen if it is still there, and else chooses the last. */
function fillChoices(select, choices) {
  const before = select.value;
  select.replaceChildren(...choices.map(([value, text]) => Object.assign(element("option", text), { value })));
  select.value = before;
  if (select.selectedIndex < 0) select.selectedIndex = choices.length - 1;
}

function fillEnough() {
  const steps = stepsOf(`cumulative_${quantiles[0]}`);
  byId("enough").hidden = !steps.length;
  if (!steps.length) return;
  fillChoices(byId("enough-date"), steps.map((at) => [at, shownTime(shown.times[at])]));
  fillChoices(byId("enough-level"), quantiles.map((name) => [name, chance(levelOf(name))]));
  const [at, quantile] = [byId("enough-date").value, byId("enough-level").value];
  byId("enough-amount").textContent = number(valueAt(`cumulative_${quantile}`, at));
  byId("enough-detail").textContent =
    `covers everything from ${shownTime(shown.times[steps[0]])} through ${shownTime(shown.times[at])}, with a chance ` +
    `of ${chance(levelOf(quantile))}. The expected total is ${number(valueAt("cumulative_mean", at))}.`;
}

function fillWhy() {
  // Without a history, nothing is usual.
  byId("why").hidden = !stepsOf("usual").length || !stepsOf("actual").length;
  if (byId("why").hidden) return;
  const parts = [
    ["Usual level, with trend and season", amount(sum(shown.values.usual))],
    ...effects.map((name) => [effectName(name), signedAmount(sum(shown.values[name]))]),
    [`Forecast, over ${index.period}`, amount(sum(shown.values.mean))],
  ];
  const rows = parts.map(([name, value]) => parent("tr", element("td", name, "text series"), element("td", value)));
  byId("effects").tBodies[0].replaceChildren(...rows);
}

/** In the address, so that a reload or a link shows the same one. */
function remember(place) {
  const query = new URLSearchParams({ [totals.has(place) ? "total" : "series"]: index.ids[place] });
  if (["file:", "http:", "https:"].includes(location.protocol)) history.replaceState(null, "", `?${query}${location.hash}`);
}

function placeOf(kind, name) {
  return index.ids.findIndex((id, place) => id === name && totals.has(place) === (kind === "total"));
}

function showDetail(visible) {
  byId("detail").hidden = byId("series-name").hidden = !visible;
  byId("no-match").hidden = visible;
}

async function choose(place) {
  chosen = place;
  showDetail(true);
  const values = place < index.drawn ? await valuesOf(place) : null;
  if (chosen !== place) return; // another was chosen meanwhile
  shown = values;
  byId("series-name").firstChild.textContent = index.ids[place];
  byId("series-name").classList.toggle("total", totals.has(place));
  byId("show-total").hidden = place === Number(byId("show-total").dataset.place ?? place);
  byId("series-cautions").replaceChildren(...cautionsOf(place).map(({ sentence }) => element("li", sentence)));
  byId("series-absent").hidden = Boolean(shown);
  byId("series-drawn").hidden = !shown;
  for (const row of document.querySelectorAll("#series-table tbody tr")) row.classList.toggle("winner", row.dataset.place === `${place}`);
  if (shown) for (const fill of [fillTiles, draw, fillSteps, fillEnough, fillWhy]) fill();
}

/** After a click on a name anywhere in the page. */
async function goTo(place) {
  remember(place);
  await choose(place);
  byId("series-name").focus({ preventScroll: true });
  byId("explorer").scrollIntoView({ block: byId("explorer").getBoundingClientRect().top < 0 ? "start" : "nearest" });
}
