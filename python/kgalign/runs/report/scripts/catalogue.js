// A run's entities and listed pairs, and what each of them is at the chosen threshold.

function range(from, to) {
  const numbers = new Array(to - from);
  for (let i = from; i < to; i++) numbers[i - from] = i;
  return numbers;
}

// An entity has the first of these that one of its pairs gives it.
const STATUSES = ["seed", "accepted", "linked", "unsure", "unlinked"];
const isLink = (status) => STATUSES.slice(0, 3).includes(status);

class Catalogue {
  constructor(summary, { identifiers, names, ...pairs }) {
    const split = ({ joined, separator }) => joined.split(separator);
    Object.assign(this, pairs, { identifiers: split(identifiers), names: split(names) });
    this.summary = summary;
    this.pooled = summary.sources[0].side === null;
    this.size = this.identifiers.length;

    let start = 0;
    this.rows = {}; // of each kind of pair, as [from, to]
    for (const [kind, count] of Object.entries(summary.counts)) {
      this.rows[kind] = [start, (start += count)];
    }
    start = 0;
    this.sourceEnds = summary.sources.map(({ size }) => (start += size));
  }

  // The run's own threshold, unless the address has another that is offered.
  get cut() {
    const { cuts, kept, record } = this.summary;
    const at = (threshold) => cuts.find((cut) => cut.threshold === threshold);
    return at(parseFloat(state.threshold)) ?? at(record.config.min_confidence) ?? { kept };
  }

  // The pairs before this row are in the alignment.
  get keptEnd() {
    return this.rows.proposed[0] + this.cut.kept;
  }

  sourceOf(entity) {
    return this.sourceEnds.findIndex((end) => entity < end);
  }

  entity(number) {
    const source = this.summary.sources[this.sourceOf(number)];
    return { number, identifier: this.identifiers[number], name: this.names[number], source };
  }

  statusOfPair(row) {
    const kind = Object.keys(this.rows).find((kind) => row < this.rows[kind][1]);
    if (kind !== "proposed") return kind;
    return row < this.keptEnd ? "linked" : "unsure";
  }

  pair(row) {
    return {
      row,
      left: this.entity(this.left[row]),
      right: this.entity(this.right[row]),
      score: this.score[row],
      confidence: this.confidence[row],
      status: this.statusOfPair(row),
    };
  }

  // Each entity's place in STATUSES, if the alignment ends at this row.
  statuses(keptEnd = this.keptEnd) {
    if (this.known?.keptEnd === keptEnd) return this.known.statuses;
    const statuses = new Uint8Array(this.size).fill(STATUSES.indexOf("unlinked"));
    const { accepted, proposed, seed } = this.rows;
    const rows = { seed, accepted, linked: [proposed[0], keptEnd], unsure: [keptEnd, proposed[1]] };
    for (const [status, [from, to]] of Object.entries(rows).reverse()) {
      const place = STATUSES.indexOf(status);
      for (let row = from; row < to; row++) {
        statuses[this.left[row]] = statuses[this.right[row]] = place;
      }
    }
    this.known = { keptEnd, statuses };
    return statuses;
  }

  // The rows of each entity's pairs, as a linked list through both ends of every pair.
  #chains = once(() => {
    const first = new Int32Array(this.size).fill(-1);
    const next = new Int32Array(2 * this.left.length);
    for (let end = next.length - 1; end >= 0; end--) {
      const entity = (end % 2 ? this.right : this.left)[end >> 1];
      next[end] = first[entity];
      first[entity] = end;
    }
    return { first, next };
  });

  // Its links, then its other pairs, best first, as {row, other}.
  partners(entity) {
    const { first, next } = this.#chains();
    const [links, others, rejected] = [[], [], []];
    let room = this.summary.runners_up.each; // Further ones are listed for the other entity's sake.
    for (let end = first[entity]; end >= 0; end = next[end]) {
      const row = end >> 1;
      const status = this.statusOfPair(row);
      if (status === "candidate" && room-- <= 0) break;
      const list = isLink(status) ? links : status === "rejected" ? rejected : others;
      list.push({ row, status, other: (end % 2 ? this.left : this.right)[row] });
    }
    return [...links, ...others, ...rejected];
  }

  linkedTo(entity) {
    return this.partners(entity).flatMap(({ status, other }) => (isLink(status) ? [other] : []));
  }

  // The other entities that its links join it to.
  cluster(entity) {
    const members = new Set([entity]);
    for (const member of members) for (const other of this.linkedTo(member)) members.add(other);
    return [...members].slice(1);
  }
}
