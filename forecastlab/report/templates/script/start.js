// Connect the parts, and show the first series or total.

function start() {
  byId("explorer").hidden = false;
  byId("pictures").hidden = true;
  byId("finder").hidden = index.ids.length < 2;
  makeCharts();
  if (byId("series-table")) startListing();

  byId("search").addEventListener("input", search);
  byId("covariate-name").addEventListener("change", draw);
  byId("chart").addEventListener("keydown", stepThrough);
  byId("download-series").addEventListener("click", saveShown);
  byId("enough").addEventListener("change", fillEnough);
  byId("show-all").addEventListener("click", ({ target }) => {
    target.ariaPressed = `${target.ariaPressed !== "true"}`;
    showRange();
  });
  const grandTotal = placeOf("total", byId("show-total").textContent);
  if (grandTotal >= 0) byId("show-total").dataset.place = grandTotal;
  byId("show-total").addEventListener("click", () => goTo(grandTotal));
  for (const button of document.querySelectorAll("[data-kind]")) {
    const place = placeOf(button.dataset.kind, button.textContent);
    button.disabled = place < 0;
    button.addEventListener("click", () => goTo(place));
  }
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

  const [[kind, name] = []] = new URLSearchParams(location.search);
  choose(Math.max(0, placeOf(kind, name)));
}

if ("DecompressionStream" in window) start();
