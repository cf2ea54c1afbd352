const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const { record, metrics, curves } = run;
const { config, counts } = record;
const linkCount = run.score.length;
const calibrated = run.confidence !== null;
const certainty = calibrated ? run.confidence : run.score;

const whole = (value) => value.toLocaleString("en");
const fixed = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits));
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const text = (value, attributes = {}) => html("bdi", attributes, value);
const muted = (...children) => html("p", { class: "muted" }, ...children);
const numberCell = (...children) => html("td", { class: "number" }, ...children);
const key = (colour, label) => html("span", { class: `key ${colour}` }, label);
const short = (identifier) => identifier.replace(/(?:^|(?<= > ))\w+:\/\/\S*[/#](?=[^/#\d])/g, "");

function namedCell(name, identifier) {
  if (!name || name === identifier) return html("td", {}, text(identifier));
  return html("td", {}, text(name), html("span", { class: "identifier" }, text(identifier)));
}

function once(compute) {
  let value;
  return () => (value ??= compute());
}

// The page stays quick at any size because only one page of rows is ever in the document.
function pagedTable(table, pager, size, makeRow) {
  let items = [];
  let start = 0;
  const status = html("span", { role: "status" });
  const [previous, next] = ["Previous", "Next"].map((label) => html("button", {}, label));
  function draw(from) {
    start = from;
    const page = items.slice(start, start + size);
    table.tBodies[0].replaceChildren(...page.map(makeRow));
    const range = `${whole(start + 1)}–${whole(start + page.length)} of ${whole(items.length)}`;
    status.textContent = page.length ? range : "Nothing to show";
    previous.disabled = start === 0;
    next.disabled = start + size >= items.length;
  }
  previous.addEventListener("click", () => draw(start - size));
  next.addEventListener("click", () => draw(start + size));
  pager.append(status, previous, next);
  return (shown) => {
    items = shown;
    draw(0);
  };
}

function drawHeader() {
  const entities = record.sources
    ? `${whole(counts.left_entities)} entities of ${Object.keys(record.sources).join(", ")}`
    : `${whole(counts.left_entities)} and ${whole(counts.right_entities)} entities`;
  byId("subtitle").textContent =
    `${entities} · ` +
    `model ${config.model} · matcher ${config.matcher} · ${record.signals.join(", ")}`;
  byId("warnings").append(...record.messages.map((m) => html("p", { class: "warning" }, text(m))));

  const unsure = linkCount - run.kept;
  const tiles = [
    ["New links", whole(run.kept), unsure ? `and ${whole(unsure)} too unsure to keep` : "all that were proposed"],
    ["Seed links", whole(counts.seed_links), "given to learn from"],
  ];
  if (record.sources) {
    tiles.unshift(["Clusters", whole(counts.clusters), "of two or more, which the links join"]);
  }
  for (const [source, count] of Object.entries(record.duplicates ?? {})) {
    tiles.push(["Duplicates", whole(count), text(`in ${record.sources ? source : `the ${source} source`}`)]);
  }
  const quality = metrics?.links ?? record.estimate;
  if (quality) {
    const basis = metrics
      ? `on ${whole(counts.test_links)} test links`
      : `estimated from ${quality.held_back ? `${whole(quality.held_back)} seed links` : "the confidence"}`;
    const unjudged = quality.unjudged ? `; ${whole(quality.unjudged)} links not judged` : "";
    tiles.push(["Precision", percent(quality.precision), basis + unjudged]);
    tiles.push(["Recall", percent(quality.recall), basis]);
  }
  const seconds = Object.values(record.stage_seconds).reduce((a, b) => a + b);
  const memory = `${(record.peak_memory_bytes.host / 1e9).toFixed(1)} GB at most`;
  tiles.push(["Time", `${seconds.toFixed(1)} s`, `on ${record.device}, in ${memory}`]);
  for (const [label, value, note] of tiles) {
    const parts = [html("h3", {}, label), html("b", {}, value), muted(note)];
    byId("tiles").append(html("div", { class: "card" }, parts));
  }
}

function drawHistogram(onClick) {
  const measure = calibrated ? "confidence" : "score";
  if (!calibrated) byId("histogram-title").textContent = "Scores";
  const known = certainty.filter((value) => value !== null);
  if (!known.length) return byId("histogram-note").append("The run found no links.");
  const xRange = calibrated ? [0, 1] : extent(known);
  const width = (xRange[1] - xRange[0]) / 20;
  const bins = Array.from({ length: 20 }, (_, i) => ({
    low: xRange[0] + i * width,
    high: xRange[0] + (i + 1) * width,
    counts: { first: 0, faint: 0 },
    links: [],
  }));
  certainty.forEach((value, link) => {
    if (value === null) return;
    const bin = bins[Math.min(19, Math.floor((value - xRange[0]) / width))];
    bin.counts[link < run.kept ? "first" : "faint"]++;
    bin.links.push(link);
  });
  for (const bin of bins) {
    bin.label = `${measure} ${fixed(bin.low, 2)} to ${fixed(bin.high, 2)}`;
    bin.tooltip = `${whole(bin.links.length)} with ${bin.label}`;
  }
  const note = calibrated
    ? `Links under ${config.min_confidence} are grey, and not in the alignment.`
    : `The ${config.matcher} matcher gives no confidence.`;
  byId("histogram-note").append(`${note} Click a bar for its links.`);
  const options = { width: 520, height: 220, xRange, xLabel: measure, title: `Links by ${measure}` };
  byId("histogram").append(histogram(bins, options, onClick));
}

function drawPrecisionRecall() {
  const series = [
    { name: "on test links", colour: "first", rows: curves.test, at: metrics?.links },
    { name: "estimated", colour: "second", rows: curves.estimated, at: record.estimate },
  ].filter(({ rows }) => rows?.length);
  if (!series.length) {
    return byId("curve-note").append("There are no test links, and no confidence to estimate from.");
  }
  for (const each of series) {
    each.marked = each.at && [each.at.recall, each.at.precision];
    each.points = each.rows.map(({ threshold, precision, recall }) => [
      recall,
      precision,
      `From ${fixed(threshold)} up: precision ${percent(precision)}, recall ${percent(recall)}`,
    ]);
    byId("curve-note").append(key(each.colour, each.name));
  }
  byId("curve-note").append("A dot is this alignment.");
  const precisions = series.flatMap(({ points, marked }) => [...points, marked ?? [0, 1]]);
  const lowest = Math.min(0.9, ...precisions.map((point) => point[1]));
  const ranges = { xRange: [0, 1], yRange: [Math.floor(lowest * 10) / 10, 1] };
  const options = { width: 520, height: 220, xLabel: "recall", title: "Precision against recall" };
  byId("curve").append(lineChart(series, { ...options, ...ranges }));
}

function drawTraining() {
  const rows = curves.training ?? [];
  if (!rows.length) return byId("training").append(muted("No model was trained."));
  for (const name of new Set(rows.flatMap(Object.keys))) {
    if (name === "epoch") continue;
    const points = rows
      .filter((row) => name in row)
      .map((row) => [row.epoch, row[name], `Epoch ${row.epoch}: ${tickLabel(row[name])}`]);
    const title = name.replaceAll("_", " ");
    const ranges = {
      xRange: extent(rows.map((row) => row.epoch)),
      yRange: extent(points.map((point) => point[1])),
    };
    const options = { width: 220, height: 140, xLabel: "epoch", xStep: 1, title, ...ranges };
    const chart = lineChart([{ colour: "first", points }], options);
    byId("training").append(html("div", {}, html("h3", {}, title), chart));
  }
}

function drawCorrespondences() {
  if (!run.correspondences.length) {
    byId("matched").hidden = true;
    return byId("matched-note").append(`The ${config.matcher} matcher learnt none.`);
  }
  byId("matched-note").append("Learnt from the links. Those with the most links behind them are first.");
  const row = ({ kind, inverse, left, right, weight, support }) =>
    html("tr", {}, [
      html("td", { class: "muted" }, inverse ? `${kind}, inverse` : kind),
      namedCell(short(left), left),
      namedCell(short(right), right),
      numberCell(fixed(weight, 2)),
      numberCell(whole(support)),
    ]);
  const show = pagedTable(byId("matched"), byId("matched-pages"), 10, row);
  show(run.correspondences.sort((a, b) => b.support - a.support));
}

function drawMetrics() {
  byId("metrics-card").hidden = !metrics;
  const protocols = { test_pool: "The test entities", all_entities: "Every unlinked entity" };
  for (const [protocol, label] of metrics ? Object.entries(protocols) : []) {
    for (const [direction, values] of Object.entries(metrics[protocol])) {
      const cells = [label, direction.replaceAll("_", " ")].map((cell) => html("td", {}, cell));
      const numbers = Object.values(values).map((value) => numberCell(fixed(value)));
      byId("metrics").tBodies[0].append(html("tr", {}, cells, numbers));
    }
  }
}

function drawFacts() {
  const listed = (entries, format) => Object.entries(entries).map(format).join(", ");
  const settings = (entries) => listed(entries, ([name, v]) => `${name} = ${JSON.stringify(v)}`);
  const { [config.model]: model, [config.matcher]: matcher, ...general } = config;
  const { read, set_aside: setAside } = record.inputs;
  const facts = {
    Read: read.map((r) => `${r.source}: ${listed(r.counts, ([what, n]) => `${whole(n)} ${what}`)}`),
    "Set aside": setAside.map((s) => `${s.source}: ${whole(s.count)} ${s.reason}, such as ${s.example}`),
    Stages: [listed(record.stage_seconds, ([stage, seconds]) => `${stage} ${seconds.toFixed(1)} s`)],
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

const evidence = once(() => JSON.parse(byId("evidence").textContent));

function contributionBars(link) {
  const parts = evidence()
    .contributions.map(([name, values]) => [name, values[link]])
    .filter(([, value]) => value)
    .sort((a, b) => b[1] - a[1]);
  if (!parts.length) return null;
  const largest = Math.max(...parts.map(([, value]) => Math.abs(value)));
  const cells = parts.flatMap(([name, value]) => [
    html("span", {}, name),
    html("div", {
      class: value > 0 ? "first" : "second",
      style: `width: ${(100 * Math.abs(value)) / largest}%`,
    }),
    html("span", {}, `${value > 0 ? "+" : ""}${fixed(value, 1)}`),
  ]);
  const bars = html("div", { class: "weights" }, cells);
  return html("div", {}, html("h3", {}, "What makes up the score"), bars);
}

// `describe(side, row)` gives a row's [label, content] on one side, and `same(row)` whether they agree.
function factRows(title, { starts, total }, link, describe, same) {
  if (!total[link]) return [];
  const cell = ([label, content]) =>
    html("span", {}, text(label, { class: "muted" }), " ", text(content));
  const cells = [];
  for (let row = starts[link]; row < starts[link + 1]; row++) {
    const sign = html("span", { class: same(row) ? "same" : "muted" }, same(row) ? "=" : "≠");
    cells.push(cell(describe("left", row)), sign, cell(describe("right", row)));
  }
  const shown = starts[link + 1] - starts[link];
  const heading = shown < total[link] ? `${title} (${shown} of ${whole(total[link])})` : title;
  return [html("h3", {}, heading), html("div", { class: "facts" }, cells)];
}

function evidenceRow(link) {
  const { neighbours, values } = evidence();
  const value = (side, row) => [
    short(run[side].attributes[values[`${side}_attribute`][row]]),
    values[side][row],
  ];
  const edge = (side, row) => {
    const relation = short(run[side].relations[neighbours[`${side}_relation`][row]]);
    const entity = neighbours[side][row];
    const arrow = neighbours[`${side}_inverse`][row] ? "←" : "→";
    return [`${relation} ${arrow}`, run[side].names[entity] || run[side].identifiers[entity]];
  };
  const facts = [
    ...factRows("Values", values, link, value, (row) => values.same[row]),
    ...factRows("Shared neighbours", neighbours, link, edge, () => true),
  ];
  if (link < run.accepted) facts.unshift(muted("Accepted in review."));
  const found = facts.length ? facts : muted("No linked neighbour and no value in common.");
  const content = html("div", {}, contributionBars(link), html("div", {}, found));
  return html("tr", { class: "evidence" }, html("td", { colspan: 4 }, content));
}

function linkRow(link) {
  const entity = ({ linked, identifiers, names }) =>
    namedCell(names[linked[link]], identifiers[linked[link]]);
  const confidence = run.confidence?.[link];
  const level = { class: link < run.kept ? "first" : "faint", style: `width: ${100 * confidence}%` };
  const meter = calibrated ? html("div", { class: "meter" }, html("div", level)) : null;
  const row = html("tr", { class: "link", tabindex: 0, "aria-expanded": false }, [
    entity(run.left),
    entity(run.right),
    numberCell(fixed(run.score[link])),
    numberCell(fixed(confidence), meter),
  ]);
  function toggle() {
    const open = row.getAttribute("aria-expanded") === "true";
    row.setAttribute("aria-expanded", !open);
    if (open) row.nextElementSibling.remove();
    else row.after(evidenceRow(link));
  }
  // A drag that selects an identifier is not a request to open the row.
  row.addEventListener("click", () => getSelection().isCollapsed && toggle());
  row.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
  return row;
}

function drawLinks() {
  const show = pagedTable(byId("links"), byId("link-pages"), 15, linkRow);
  const everyLink = Array.from({ length: linkCount }, (_, link) => link);
  const words = ({ linked, identifiers, names }, link) =>
    `${identifiers[linked[link]]}\n${names[linked[link]]}\n`;
  const searchable = once(() =>
    everyLink.map((link) => (words(run.left, link) + words(run.right, link)).toLowerCase()),
  );
  let band = null;
  function update() {
    const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const scope = byId("scope").value;
    const inScope = (link) => scope === "all" || link < run.kept === (scope === "kept");
    const links = (band?.links ?? everyLink).filter(
      (link) => inScope(link) && terms.every((term) => searchable()[link].includes(term)),
    );
    show(byId("order").value === "worst" ? links.reverse() : links);
    byId("band").hidden = !band;
  }
  for (const id of ["search", "scope", "order"]) byId(id).addEventListener("input", update);
  byId("band").addEventListener("click", () => {
    band = null;
    update();
  });
  byId("scope").hidden = linkCount === run.kept;
  drawHistogram((bin) => {
    band = bin;
    byId("band").textContent = `${bin.label} ×`;
    byId("scope").value = "all";
    update();
    byId("links").scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  update();
}

drawHeader();
drawLinks();
drawPrecisionRecall();
drawCorrespondences();
drawTraining();
drawMetrics();
drawFacts();
