// One pair's evidence: the terms of its score, and its values and neighbours side by side.

const TERMS = {
  names: "how alike the names are",
  values: "values that agree or differ",
  neighbours: "neighbours that are linked",
  profile: "having the same kinds of facts",
  position: "how near the two places are",
  model: "the trained model's similarity",
  prior: "what a pair with no evidence scores",
  competition: "gained or lost against other candidates",
};

function contributionBars({ contributions }, pair) {
  const parts = contributions
    .map(([name, values]) => [name, values[pair]])
    .filter(([, value]) => value)
    .sort((a, b) => b[1] - a[1]);
  if (!parts.length) return null;
  const largest = Math.max(...parts.map(([, value]) => Math.abs(value)));
  const rows = parts.map(([name, value]) => {
    const style = { width: `${(100 * Math.abs(value)) / largest}%` };
    return [
      html("span", {}, name),
      html("div", { class: value > 0 ? "first" : "second", style }),
      html("span", {}, `${value > 0 ? "+" : ""}${fixed(value, 1)}`),
      html("small", { class: "muted" }, TERMS[name]),
    ];
  });
  const bars = html("div", { class: "weights" }, rows);
  return html("div", {}, html("h3", {}, "What makes up the score"), bars);
}

const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const MOST_MARKS = 12; // More would colour a paragraph, and point to nothing.

// With the words marked that the other text lacks, if the two have any in common.
function contrasted(own, other) {
  const theirs = new Set(other.split(WORD).filter((_, i) => i % 2).map(fold));
  const pieces = own.split(WORD);
  const isOwn = (piece, i) => i % 2 && !theirs.has(fold(piece));
  const marks = pieces.filter(isOwn).length;
  if (marks > MOST_MARKS || marks === pieces.length >> 1) return own;
  return pieces.map((piece, i) => (isOwn(piece, i) ? html("mark", {}, piece) : piece));
}

// A pair has four groups of rows: same, different, the left's others and the right's others.
function factRows(title, meaning, { texts, cells, starts, counts, most }, pair) {
  const totals = counts.slice(4 * pair, 4 * pair + 4);
  if (!totals.some(Boolean)) return null;
  let start = starts[pair];
  const [same, different, ...others] = totals.map((total) =>
    range(start, (start += Math.min(total, most))).map((row) =>
      cells.slice(4 * row, 4 * row + 4).map((number) => texts[number]),
    ),
  );
  const fact = (label, content) =>
    html("div", {}, text(short(label), { class: "label" }), " ", text(content));
  const more = (group) =>
    totals[group] > most && html("div", { class: "muted" }, `and ${whole(totals[group] - most)} more`);
  const line = (kind, left, sign, right) =>
    html("div", { class: kind }, html("div", {}, left), html("span", {}, sign), html("div", {}, right));
  const rest = others.map((rows, side) => [
    rows.map((row) => fact(...row.slice(2 * side))),
    more(2 + side),
  ]);
  const lines = [
    same.map(([a, left, b, right]) => line("same", fact(a, left), "=", fact(b, right))),
    more(0) && line("same", more(0), "=", null),
    different.map(([a, left, b, right]) =>
      line("different", fact(a, contrasted(left, right)), "≠", fact(b, contrasted(right, left))),
    ),
    more(1) && line("different", more(1), "≠", null),
    totals[2] + totals[3] > 0 && line("others", rest[0], null, rest[1]),
  ];
  const tally = present(meaning.map((words, i) => totals[i] > 0 && `${whole(totals[i])} ${words}`));
  const heading = html("h3", {}, title, tally.length > 0 && `: ${tally.join(", ")}`);
  return html("div", {}, heading, html("div", { class: "facts" }, lines));
}

function sideBySide(evidence, pair) {
  const facts = present([
    factRows("Values", ["the same (=)", "different (≠)"], evidence.values, pair),
    factRows("Neighbours", ["linked to each other (=)", "not linked (≠)"], evidence.neighbours, pair),
  ]);
  return facts.length ? facts : muted("Neither entity has a value or a neighbour.");
}
