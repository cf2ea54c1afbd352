// What opens under a link or an entity: its evidence, and its other candidates.

const PAIR_LABELS = { candidate: "runner-up", accepted: "accepted in review", rejected: "rejected in review" };
const MOST_LISTED = 12; // partners of one entity, which may have thousands of copies

const pairBadge = (status) => badge(status, PAIR_LABELS[status]);
const othersTitle = (entity) => [
  "Other candidates for ",
  text(called(entity)),
  text(` (${entity.source.side?.toLowerCase() ?? entity.identifier})`),
];

// A candidate in one line. `takenBy` is the entity that it is linked to instead.
function candidateLine(entity, { status, score, confidence }, takenBy) {
  const notes = present([
    confidence != null && `confidence ${fixed(confidence)}`,
    score != null && `score ${fixed(score, 1)}`,
    takenBy && html("span", {}, "linked to ", text(called(takenBy))),
  ]);
  return [
    html("span", { class: "who" }, named(entity)),
    html("span", { class: "muted" }, notes.map((note, i) => [i > 0 && " · ", note])),
    status && pairBadge(status),
  ];
}

function evidencePanel(report, row) {
  const pair = report.catalogue.pair(row);
  const panel = html("div", { class: "evidence" });
  report.evidence().then((evidence) => {
    const place = evidence.pairs.indexOf(row);
    const explain = `kgalign explain ${report.folder} ${quoted(pair.left.identifier)}`;
    const absent = () => [
      muted("The report leaves out this pair's evidence. This command shows it:"),
      html("div", { class: "command" }, command(explain)),
    ];
    const facts = html("div", {}, place < 0 ? absent() : sideBySide(evidence, place));
    const aside = present([place >= 0 && contributionBars(evidence, place), report.action?.(pair)]);
    panel.append(...present([facts, aside.length > 0 && html("div", {}, aside)]));
  });
  return panel;
}

// The entity's pairs, but for the one in row `except`. Each opens on its evidence.
function partnerList(report, entity, title, { except, openFirst } = {}) {
  const { catalogue } = report;
  const partners = catalogue.partners(entity).filter(({ row }) => row !== except);
  if (!partners.length) return null;
  const items = partners.slice(0, MOST_LISTED).map(({ row, status, other }, i) => {
    const [rival] = isLink(status) ? [] : catalogue.linkedTo(other);
    const takenBy = rival === undefined ? null : catalogue.entity(rival);
    const line = candidateLine(catalogue.entity(other), catalogue.pair(row), takenBy);
    const toggle = once(() => item.appendChild(evidencePanel(report, row)));
    const item = html("details", { class: "candidate", toggle }, html("summary", {}, line));
    item.open = openFirst && i === 0;
    return item;
  });
  const more = partners.length - items.length;
  const rest = more > 0 && muted(`and ${whole(more)} more`);
  return html("div", { class: "candidates" }, html("h3", {}, title), items, rest);
}

// What to say where no other candidate is listed.
function noOthers({ summary }, whose) {
  const isCut = summary.counts.candidate < summary.runners_up.in_all;
  return muted(isCut ? `The report lists no runner-up for ${whose}.` : `No other candidate for ${whose}.`);
}
