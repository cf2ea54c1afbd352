// The table of relations and attributes that correspond.

function correspondenceRow({ kind, inverse, left, right, weight, support, example }) {
  const isRelation = kind === "relation";
  const side = (identifier, i) => {
    const [subject, object] = i && inverse ? (example?.[i].toReversed() ?? []) : (example?.[i] ?? []);
    const owner = (isRelation || subject !== object) && [text(subject), isRelation ? " → " : ": "];
    const fact = example && [owner, text(object)];
    return cell(named({ name: short(identifier), identifier }), fact && html("span", { class: "example" }, fact));
  };
  return html("tr", {}, [
    [left, right].map(side),
    html("td", { class: "narrow muted" }, inverse ? `${kind}, inverse` : kind),
    numberCell(fixed(weight, 2)),
    numberCell(counted(support, isRelation ? "edge" : "value")),
  ]);
}

function drawCorrespondences(report) {
  const { correspondences, record } = report.summary;
  if (!correspondences.length) {
    byId("matched-content").hidden = true;
    return put("matched-note", `The ${record.config.matcher} matcher learnt none.`);
  }
  put("matched-note", [
    ["Learnt from the links, and each shown on two linked entities. The ", term("weight")],
    [" says how regularly the two agree, from 0 to 1. An ", term("inverse"), " relation runs the other way. "],
    [term("Seen on"), " counts the pairs of edges or values behind the match."],
  ]);
  const table = byId("matched");
  headSides(table, report, ["Of one entity", "Of the other"]);
  const rows = correspondences.toSorted((a, b) => b.support - a.support);
  const finder = new Finder(rows.length, (i) => present([rows[i].left, rows[i].right, rows[i].example]));
  const show = pagedTable(table, byId("matched-pages"), 8, (i) => correspondenceRow(rows[i]));
  bind(byId("matched-search"), "relation");
  watch(table, ["relation"], () => {
    const [query, all] = [finder.query(state.relation), range(0, rows.length)];
    show(query ? ranked(all.filter((i) => query.has(i)), query.rank) : all, "None has these words");
  });
}
