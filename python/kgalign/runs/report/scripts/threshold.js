// Choosing the minimum confidence: what it keeps, how good that is, and how to export it.

const EXPORTED_AS = { sameas: "links.nt", sssom: "links.sssom.tsv", oaei: "links.rdf" };
const CURVES = [
  { name: "On test links", colour: "first", curve: "test", rates: "test" },
  { name: "Estimated", colour: "second", curve: "estimated", rates: "estimate" },
];

const bandLabel = ({ cuts }, { low, high }) =>
  `${cuts.length ? "confidence" : "score"} ${fixed(low, 2)} to ${fixed(high, 2)}`;

function drawThreshold(report) {
  const { summary, catalogue } = report;
  const { min_confidence: own, matcher } = summary.record.config;
  const calibrated = summary.cuts.length > 0;
  const [card, slider, reset] = ["threshold-card", "threshold", "threshold-reset"].map(byId);
  const note = [
    ["A link's ", term("confidence"), " is the chance that it is right. "],
    [term("Precision"), " is the share of the kept links that are right, and "],
    [term("recall"), " the share of the true links that are kept. "],
    "The lists below follow the threshold. The run itself stays as it is.",
  ];
  const none = `The ${matcher} matcher gives no confidence, so there is no threshold to choose.`;
  put("threshold-note", calibrated ? note : none);
  byId("threshold-controls").hidden = !calibrated;

  // Browsers limit how often the address may change, so it waits for the end of a drag.
  slider.addEventListener("input", () => adopt({ threshold: slider.value }));
  slider.addEventListener("change", () => change({ threshold: slider.value }, { continuous: true }));
  reset.textContent = `Back to the run's ${own}`;
  reset.addEventListener("click", () => {
    change({ threshold: "" });
    slider.focus();
  });
  bind(byId("format"), "format");
  watch(card, ["threshold", "format"], () => {
    const { cut } = catalogue;
    const option = calibrated ? ` --min-confidence ${cut.threshold}` : "";
    const line = `kgalign export ${report.folder}${option} --format ${state.format} --out ${EXPORTED_AS[state.format]}`;
    put("export", command(report.preparation + line));
    put("cut", cutFigures(summary, cut));
    if (!calibrated) return;
    slider.value = cut.threshold;
    put("threshold-value", cut.threshold === own ? String(own) : fixed(cut.threshold, 2));
    reset.disabled = cut.threshold === own;
  });
  drawHistogram(report);
  drawPrecisionRecall(report);
}

function cutFigures({ counts, curves, record }, { kept, estimate, test }) {
  const accepted = counts.accepted ? `, beside ${whole(counts.accepted)} accepted in review` : "";
  const rates = (at, basis) => [
    figure("Precision", percent(kept ? at?.precision : null), basis),
    figure("Recall", percent(kept ? (at?.recall ?? 0) : 0), basis),
  ];
  return [
    figure("Links kept", whole(kept), `of ${whole(counts.proposed)} proposed${accepted}`),
    curves.estimated?.length > 0 && rates(estimate, "estimated"),
    test !== undefined && curves.test && rates(test, `on ${counted(record.counts.test_links, "test link")}`),
  ];
}

function drawHistogram({ summary, catalogue }) {
  const { bins, cuts } = summary;
  const measure = cuts.length ? "confidence" : "score";
  put("histogram-title", `Links by ${measure}`);
  if (!bins.length) return put("histogram-note", "The run found no links.");
  put("histogram-note", cuts.length > 0 && "Grey ones are under the threshold. ", "Pick a bar to list its links.");
  const bar = (bin, number) => {
    const kept = Math.max(0, Math.min(bin.to, catalogue.cut.kept) - bin.from);
    return {
      ...bin,
      counts: { first: kept, faint: bin.to - bin.from - kept },
      tooltip: `${counted(bin.to - bin.from, "link")} with ${bandLabel(summary, bin)}`,
      pick() {
        change({ band: String(number) });
        byId("band").focus({ preventScroll: true });
        byId("links-card").scrollIntoView();
      },
    };
  };
  const options = { height: 220, xRange: [bins[0].low, bins.at(-1).high], xLabel: measure };
  const holder = byId("histogram");
  const draw = (width) => histogram(bins.map(bar), { ...options, width });
  watch(holder, ["threshold"], mountChart(holder, `Links by ${measure}`, draw));
}

function drawPrecisionRecall({ summary, catalogue }) {
  const { curves, cuts, metrics, counts } = summary;
  const shown = CURVES.filter(({ curve }) => curves[curve]?.length);
  if (!shown.length) {
    const why = counts.proposed ? "no test links, and no confidence to estimate from" : "no links to score";
    return put("curve-note", `There are ${why}.`);
  }
  const keys = shown.map(({ colour, name }) => html("span", { class: `key ${colour}` }, name));
  put("curve-note", keys, "A dot is the links kept.");

  // The highest threshold on offer that keeps the point's links.
  const pick = (least) => () => {
    const { threshold } = cuts.findLast((cut) => cut.threshold <= least + 1e-7);
    change({ threshold: String(threshold) });
  };
  const series = ({ name, colour, curve, rates }) => {
    const at = cuts.length ? catalogue.cut.kept && catalogue.cut[rates] : metrics?.links;
    const points = curves[curve].map(({ threshold, precision, recall }) => ({
      x: recall,
      y: precision,
      tooltip: `${name}, from ${fixed(threshold)} up: precision ${percent(precision)}, recall ${percent(recall)}`,
      pick: cuts.length ? pick(threshold) : null,
    }));
    return { colour, points, marked: at && { x: at.recall, y: at.precision } };
  };
  const lowest = Math.min(0.9, ...shown.flatMap(({ curve }) => curves[curve].map((row) => row.precision)));
  const options = { height: 220, xLabel: "recall", xRange: [0, 1], yRange: [Math.floor(lowest * 10) / 10, 1] };
  const holder = byId("curve");
  const draw = (width) => lineChart(shown.map(series), { ...options, width });
  watch(holder, ["threshold"], mountChart(holder, "Precision against recall", draw));
}
