// The table of links.

// The first two columns of a table are the two sides. A pool has none.
function headSides(table, { catalogue, summary }, inPool) {
  const labels = catalogue.pooled ? inPool : summary.sources.map(({ label }) => label);
  labels.forEach((label, i) => table.tHead.rows[0].cells[i].append(text(label)));
}

function linkContent(report, { row, left, right }) {
  const list = (entity) => partnerList(report, entity.number, othersTitle(entity), { except: row });
  const lists = present([left, right].map(list));
  return [evidencePanel(report, row), lists.length ? lists : noOthers(report, "either entity")];
}

function linkRow(report, row) {
  const pair = report.catalogue.pair(row);
  const { confidence, status } = pair;
  const level = { class: isLink(status) ? "first" : "faint", style: { width: `${100 * confidence}%` } };
  const meter = confidence !== null && html("div", { class: "meter" }, html("div", level));
  const cells = [
    cell(named(pair.left)),
    cell(named(pair.right)),
    numberCell(fixed(pair.score)),
    numberCell(status === "accepted" ? badge(status) : [fixed(confidence), meter]),
  ];
  return openingRow("link", cells, () => linkContent(report, pair));
}

function drawLinks(report) {
  const { catalogue, summary, finder } = report;
  const [table, scope, chip] = ["links", "scope", "band"].map(byId);
  const [first, end] = catalogue.rows.proposed;
  const meaning = summary.cuts.length
    ? " is the log-odds of a link: 0 is even, and +3 is 20 to 1. "
    : " is the matcher's similarity: higher is closer. ";
  const review = ["To accept or reject links, run ", shellWords(`kgalign review ${report.folder} --serve`), "."];
  put("links-note", "The ", term("score"), meaning, "Open a link for its evidence and runners-up. ", !report.action && review);
  headSides(table, report, ["Entity", "Merged with"]);
  const show = pagedTable(table, byId("link-pages"), 15, (row) => linkRow(report, row));
  bind(scope, "scope");
  bind(byId("order"), "order");
  scope.hidden = !summary.cuts.length;
  chip.addEventListener("click", () => {
    change({ band: "" });
    byId("order").focus();
  });

  watch(table, ["search", "scope", "order", "band", "threshold"], () => {
    // A bar of the histogram stands in for the scope, which is back when the bar is cleared.
    const bin = summary.bins[parseInt(state.band)];
    chip.hidden = !bin;
    chip.textContent = bin ? `${bandLabel(summary, bin)} ×` : "";
    scope.disabled = Boolean(bin);
    scope.value = bin ? "all" : state.scope;

    const scopes = { kept: [0, catalogue.keptEnd], unsure: [catalogue.keptEnd, end], all: [0, end] };
    let rows = range(...(bin ? [first + bin.from, first + bin.to] : scopes[state.scope]));
    if (state.order === "worst") rows.reverse();
    const { left, right } = catalogue;
    const query = finder.query(state.search);
    if (query) {
      rows = rows.filter((row) => query.has(left[row], right[row]));
      rows = ranked(rows, (row) => Math.min(query.rank(left[row]), query.rank(right[row])));
    }
    show(rows, query ? "None of these links has the words of the search" : "No links");
  });
}
