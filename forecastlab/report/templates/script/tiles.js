// The figures above the chart. A tile is a heading, a value, a detail and maybe a class.

function totalTile(heading) {
  const steps = stepsOf("mean");
  if (!steps.length) return null;
  const [low, high] = [LOW, HIGH].map((name) => valueAt(`cumulative_${name}`, steps.at(-1)));
  const total = valueAt("cumulative_mean", steps.at(-1));
  const detail = low === null ? `${amount(total / steps.length)} per ${index.step}` : `${RANGE}: ${amount(low)} to ${amount(high)}`;
  return [`${heading}, over ${index.period}`, amount(total), detail];
}

function earlierTile(place) {
  const heading = index.yearEarlier ? "Same period a year earlier" : `The last ${index.period}`;
  const [earlier, change, recorded] = ["earlier", "change", "recorded"].map((name) => fact(name, place));
  if (earlier === null) return fact("total", place) === null ? null : [heading, "-", "too few values were recorded"];
  const moved = Math.abs(change) < 0.0005 ? "the same" : `${percent(Math.abs(change))} ${change < 0 ? "lower" : "higher"}`;
  if (recorded >= 1) return [heading, amount(earlier), change === null ? "" : `The forecast is ${moved}`];
  const forecast = change === null ? "" : `. For those, the forecast is ${moved}, at ${amount(fact("comparable", place))}`;
  return [heading, amount(earlier), `Known for ${Math.floor(100 * recorded)}% of the values${forecast}`];
}

function missTile(place) {
  const [miss, share] = [fact("mae", place), fact("wape", place)];
  const heading = `Typical miss, per ${index.step}`;
  if (miss === null) return [heading, "Unknown", "No test on past dates is at hand"];
  return [heading, amount(miss), `${share === null ? "In" : `${percent(share)} of the actual value, in`} tests on past dates`];
}

function ruleTile(place) {
  const heading = "Better than a simple rule?";
  const [ours, theirs] = [fact("mae", place), fact("baseline", place)];
  if (totals.has(place) || index.ids.length === 1 || !index.rule.compared) {
    const ofAll = !index.rule.compared || index.ids.length === 1 || place === Number(byId("show-total").dataset.place);
    return [heading, index.rule.answer, (ofAll ? "" : "Judged on all series. ") + index.rule.detail, index.rule.lost ? "bad" : ""];
  }
  if (ours === null || theirs === null) return null;
  const detail = `The rule typically missed by ${amount(theirs)}. Over all series: ${index.rule.answer.toLowerCase()}`;
  if (Math.abs(ours - theirs) <= 0.02 * theirs) return [heading, "About the same", detail];
  return [heading, ours < theirs ? "Yes, on this series" : "Not on this series", detail, ours > theirs ? "bad" : ""];
}

function liftTile() {
  const changed = stepsOf("changed").filter((at) => valueAt("changed", at));
  if (!changed.length) return ["On the changed dates", "-", "Its plan was not changed"];
  const [base, other] = ["base", "mean"].map((name) => sum(changed.map((at) => valueAt(name, at))));
  const ends = new Set([changed[0], changed.at(-1)].map((at) => shownTime(shown.times[at])));
  const lift = base > 0 ? signedPercent(other / base - 1) : signedAmount(other - base);
  return ["On the changed dates", lift, `From ${amount(base)} to ${amount(other)} (${[...ends].join(" to ")})`];
}

function scoreTiles(place) {
  const [bias, usual, rule] = ["relative_bias", "backtest_mae", "baseline"].map((name) => fact(name, place));
  if (fact("happened", place) === null) return [["What happened", "-", "The newer data has no value for it"]];
  const dates = stepsOf("happened").length;
  const period = `Over ${dates} ${index.step}${dates > 1 ? "s" : ""}`;
  const others = [usual === null ? "" : `Usual so far ahead: ${amount(usual)}.`, rule === null ? "" : `Simple rule: ${amount(rule)}.`];
  return [
    ["Forecast", amount(fact("expected", place)), period],
    ["What happened", amount(fact("happened", place)), period],
    bias === null ? null : [`The forecast was too ${bias < 0 ? "low" : "high"} by`, percent(Math.abs(bias)), "of what happened"],
    [`Average miss, per ${index.step}`, amount(fact("mae", place)), others.join(" ")],
  ];
}

function tilesOf(place) {
  if (index.kind === "score") return scoreTiles(place);
  if (index.kind === "what-if") {
    const base = [`Base plan, over ${index.period}`, amount(sum(shown.values.base)), ""];
    return [liftTile(), base, totalTile("What if"), missTile(place)];
  }
  return [totalTile("Forecast"), earlierTile(place), missTile(place), ruleTile(place)];
}

function fillTiles() {
  const tiles = tilesOf(shown.place).filter(Boolean).map(([heading, value, detail, className = ""]) => {
    const tile = parent("div", element("dt", heading), parent("dd", element("b", value), detail));
    return Object.assign(tile, { className });
  });
  byId("tiles").replaceChildren(...tiles);
}
