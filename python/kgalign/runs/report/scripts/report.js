// Draws the whole report, in place of any that was there.

// `load(name)` promises a part of the data. `action(pair)` may add to each pair's evidence.
async function drawReport(load, action = null) {
  const [summary, data] = await Promise.all([load("summary"), load("catalogue")]);
  const catalogue = new Catalogue(summary, data);
  const report = {
    summary,
    catalogue,
    action,
    evidence: once(() => load("evidence")),
    finder: new Finder(catalogue.size, (entity) => [catalogue.identifiers[entity], catalogue.names[entity]]),
    folder: quoted(summary.folder),
    preparation: summary.preparation ?? "",
  };
  put("report", byId("report-template").content.cloneNode(true));
  bind(byId("search"), "search");
  const sections = [
    ...[drawSources, drawOmissions, drawTiles, drawThreshold, drawEntities, drawLinks],
    ...[drawCorrespondences, drawMetrics, drawTraining, drawFacts],
  ];
  for (const draw of sections) draw(report);
  byId("report").setAttribute("aria-busy", false);
}
