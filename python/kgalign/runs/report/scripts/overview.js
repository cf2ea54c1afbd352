// What is said of the run as a whole.

function drawSources({ summary: { sources, record } }) {
  const line = (source) =>
    html("li", {}, [
      text(present([source.side, source.name]).join(": "), { class: "strong" }),
      html("span", { class: "muted" }, ` · ${counted(source.size, "entity", "entities")}, such as `),
      text(source.example, { class: "muted" }),
    ]);
  put("sources", sources.map(line));
  put("warnings", record.messages.map((message) => html("p", { class: "warning" }, text(message))));
}

function drawOmissions({ summary: { counts, unexplained, runners_up }, folder }) {
  const omitted = present([
    unexplained.links > 0 && `the evidence for the ${counted(unexplained.links, "link")} least in doubt`,
    unexplained.runners_up > 0 && `the evidence for the weakest ${whole(unexplained.runners_up)} runners-up that it lists`,
    counts.candidate < runners_up.in_all && `${whole(runners_up.in_all - counts.candidate)} runners-up that are weaker still`,
  ]);
  if (!omitted.length) return;
  const words = `This page has every entity and every link. It leaves out ${new Intl.ListFormat("en").format(omitted)}. `;
  const explain = shellWords(`kgalign explain ${folder} ENTITY`);
  byId("warnings").append(html("p", { id: "omissions", class: "notice" }, words, explain, " has them."));
}

const estimateBasis = ({ held_back }) =>
  `estimated from ${held_back ? counted(held_back, "held-back seed link") : "the confidence"}`;

// A stored run may not have counted them.
function unjudgedNote({ unjudged }) {
  if (unjudged === undefined) return "; a link is judged only if a test link has one of its entities";
  if (!unjudged) return "; every link was judged";
  return `; ${counted(unjudged, "link")} could not be judged, as no test link has either entity`;
}

function drawTiles({ summary, catalogue }) {
  const { record, metrics, counts, kept } = summary;
  const unsure = counts.proposed - kept;
  const statuses = catalogue.statuses(counts.accepted + kept);
  const alone = statuses.reduce((sum, place) => sum + (place >= STATUSES.indexOf("unsure")), 0);
  const tiles = present([
    catalogue.pooled && figure("Clusters", whole(record.counts.clusters), "of two or more, which the links join"),
    figure("New links", whole(kept), unsure ? `and ${whole(unsure)} too unsure to keep` : "all that were proposed"),
    figure("Seed links", whole(counts.seed), "given to learn from"),
    counts.accepted + counts.rejected > 0 &&
      figure("Accepted in review", whole(counts.accepted), `and ${whole(counts.rejected)} rejected`),
    figure("Entities with no link", whole(alone), `unsure or unlinked, of ${whole(catalogue.size)}`),
    Object.entries(record.duplicates ?? {}).map(([source, count]) =>
      figure("Duplicates", whole(count), text(`in ${catalogue.pooled ? source : `the ${source} source`}`)),
    ),
    record.updated &&
      figure("Added by the update", whole(record.updated.added), `links, and ${whole(record.updated.removed)} removed`),
  ]);
  const quality = metrics?.links ?? record.estimate;
  if (quality && kept) {
    const basis = metrics ? `on ${counted(record.counts.test_links, "test link")}` : estimateBasis(quality);
    const unjudged = metrics ? unjudgedNote(quality) : "";
    tiles.push(
      figure("Precision", percent(quality.precision), `of the new links are right, ${basis}${unjudged}`),
      figure("Recall", percent(quality.recall), `of the true links were found, ${basis}`),
    );
  }
  for (const tile of tiles) tile.classList.add("card");
  put("tiles", tiles);
}

function drawTraining({ summary: { curves } }) {
  const rows = curves.training ?? [];
  const note = "An epoch is one pass over the graphs. A loss is what training lowers.";
  put("training-note", rows.length ? note : "No model was trained.");
  for (const name of new Set(rows.flatMap(Object.keys))) {
    if (name === "epoch") continue;
    const points = rows
      .filter((row) => name in row)
      .map((row) => ({ x: row.epoch, y: row[name], tooltip: `Epoch ${row.epoch}: ${tickLabel(row[name])}` }));
    const title = name.replaceAll("_", " ");
    const ranges = { xRange: extent(rows.map((row) => row.epoch)), yRange: extent(points.map(({ y }) => y)) };
    const holder = html("div");
    byId("training").append(html("div", {}, html("h3", {}, title), holder));
    mountChart(holder, title, (width) =>
      lineChart([{ colour: "first", points }], { width, height: 150, xLabel: "epoch", xStep: 1, ...ranges }),
    );
  }
}

function drawMetrics({ summary: { metrics } }) {
  const protocols = { test_pool: "The test entities", all_entities: "All but the seeds" };
  const rows = Object.entries(protocols).flatMap(([protocol, label]) =>
    Object.entries(metrics?.[protocol] ?? {}).map(([direction, values]) => {
      const numbers = Object.values(values).map((value) => numberCell(fixed(value)));
      return html("tr", {}, cell(label), cell(direction.replaceAll("_", " ")), numbers);
    }),
  );
  byId("metrics-card").hidden = !rows.length;
  showRows(byId("metrics"), rows);
}

function drawFacts({ summary: { record } }) {
  const listed = (entries, format) => Object.entries(entries).map(format).join(", ");
  const settings = (entries) => listed(entries, ([name, v]) => `${name} = ${JSON.stringify(v)}`);
  const { config, inputs, stage_seconds: stages } = record;
  const { [config.model]: model, [config.matcher]: matcher, ...general } = config;
  const seconds = Object.values(stages).reduce((a, b) => a + b, 0);
  const memory = `${(record.peak_memory_bytes.host / 1e9).toFixed(1)} GB`;
  const facts = {
    Method: [`model ${config.model}, matcher ${config.matcher}, on ${record.signals.join(", ")}`],
    Read: inputs.read.map((r) => `${r.source}: ${listed(r.counts, ([what, n]) => `${whole(n)} ${what}`)}`),
    "Set aside": inputs.set_aside.map((s) => `${s.source}: ${whole(s.count)} ${s.reason}, such as ${s.example}`),
    Time: [
      `${seconds.toFixed(1)} s on ${record.device}, in at most ${memory}`,
      listed(stages, ([stage, own]) => `${stage} ${own.toFixed(1)} s`),
    ],
    Settings: [settings(general)],
    Model: model ? [settings(model)] : [],
    Matcher: [settings(matcher)],
    Version: [`kgalign ${record.kgalign_version}`],
  };
  for (const [label, lines] of Object.entries(facts).filter(([, lines]) => lines.length)) {
    const items = lines.map((line) => html("div", {}, text(line)));
    byId("facts").append(html("dt", {}, label), html("dd", {}, items));
  }
}
