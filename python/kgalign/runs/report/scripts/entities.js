// The table of entities: any one's status, and those that have no link.

function entityContent(report, number) {
  const { catalogue } = report;
  const mates = catalogue.pooled ? catalogue.cluster(number) : [];
  const cluster = mates.length > 0 && [
    html("h3", {}, `In a cluster with ${counted(mates.length, "other")}`),
    html("ul", { class: "cluster" }, mates.slice(0, MOST_LISTED).map((mate) => html("li", {}, named(catalogue.entity(mate))))),
  ];
  const list = partnerList(report, number, "Partners and runners-up", { openFirst: true });
  return [cluster, list ?? noOthers(report, "this entity")];
}

function entityRow(report, number) {
  const { catalogue } = report;
  const entity = catalogue.entity(number);
  const partners = catalogue.partners(number).filter(({ status }) => status !== "rejected");
  const links = partners.filter(({ status }) => isLink(status)).length;
  const partner = partners.length > 0 && named(catalogue.entity(partners[0].other));
  const cells = [
    cell(named(entity)),
    html("td", { class: links ? "" : "muted" }, partner || "–", links > 1 && muted(`and ${whole(links - 1)} more`)),
    html("td", { class: "narrow muted" }, text(entity.source.side ?? entity.source.name)),
    numberCell(badge(STATUSES[catalogue.statuses()[number]])),
  ];
  return openingRow("entity", cells, () => entityContent(report, number));
}

// Those with no link come first, from the one whose candidate is best.
function likeliestFirst(catalogue) {
  const { left, right, rows, size } = catalogue;
  const [statuses, unsure] = [catalogue.statuses(), STATUSES.indexOf("unsure")];
  const [order, seen] = [new Int32Array(size), new Uint8Array(size)];
  let length = 0;
  function add(entity, leastStatus) {
    if (seen[entity] || statuses[entity] < leastStatus) return;
    seen[entity] = 1;
    order[length++] = entity;
  }
  for (const [from, to] of [[catalogue.keptEnd, rows.proposed[1]], rows.candidate]) {
    for (let row = from; row < to; row++) {
      add(left[row], unsure);
      add(right[row], unsure);
    }
  }
  for (const least of [unsure, 0]) for (let entity = 0; entity < size; entity++) add(entity, least);
  return order;
}

function drawEntities(report) {
  const { catalogue, summary, finder } = report;
  const [table, statusList, sourceList] = ["entities", "status", "source"].map(byId);
  const show = pagedTable(table, byId("entity-pages"), 6, (number) => entityRow(report, number));
  const offered = STATUSES.filter((status) => summary.counts[status] !== 0);
  statusList.append(...["any", ...offered].map((value) => html("option", { value })));
  sourceList.append(
    html("option", { value: "any" }, "Any source"),
    ...summary.sources.map((source, value) => html("option", { value }, source.label)),
  );
  sourceList.hidden = summary.sources.length === 1;
  bind(statusList, "status");
  bind(sourceList, "source");

  watch(table, ["search", "status", "source", "threshold"], () => {
    const [statuses, query] = [catalogue.statuses(), finder.query(state.search)];
    let entities = likeliestFirst(catalogue);
    if (state.source !== "any") entities = entities.filter((e) => catalogue.sourceOf(e) === +state.source);
    if (query) entities = ranked(entities.filter((entity) => query.has(entity)), query.rank);

    const counts = STATUSES.map(() => 0);
    for (let i = 0; i < entities.length; i++) counts[statuses[entities[i]]]++;
    for (const option of statusList.options) {
      const { value } = option;
      const label = value === "any" ? "Any status" : value[0].toUpperCase() + value.slice(1);
      option.textContent = `${label} (${whole(counts[STATUSES.indexOf(value)] ?? entities.length)})`;
    }
    const wanted = STATUSES.indexOf(state.status);
    const empty = entities.length ? "None has this status" : "No entity has these words";
    show(wanted < 0 ? entities : entities.filter((entity) => statuses[entity] === wanted), empty);
  });
}
