// Drawing a question, and what the answers have done so far.

const IN_THE_RUN = {
  linked: "The run links them",
  unsure: "The run leaves them unlinked",
  candidate: "The run leaves them unlinked",
  seed: "The run was given this link",
  accepted: "The run has them as accepted",
  rejected: "The run has them as rejected",
};

function entityHeading(entity, takenBy) {
  return html("div", {}, [
    html("h3", {}, text(entity.source.label)),
    html("div", { class: "name" }, named(entity)),
    takenBy && muted("Now linked to ", text(called(takenBy)), text(takenBy.name ? ` (${takenBy.identifier})` : "")),
  ]);
}

// The card's other pairs, under the entity that they share with the question.
function rivalLists({ pairs }, shown, show) {
  return ["left", "right"].map((side, i) => {
    const rivals = range(1, pairs.length).filter((n) => pairs[n][side].number === pairs[0][side].number);
    const item = (n) => {
      const { taken_by: takenBy, decision, status, ...pair } = pairs[n];
      const now = isLink(status) && !decision ? status : null;
      const line = candidateLine(pair[i ? "left" : "right"], { ...pair, status: now }, takenBy?.[1 - i]);
      const attributes = { class: "candidate", "aria-pressed": n === shown, click: () => show(n === shown ? 0 : n) };
      return html("button", attributes, html("kbd", {}, n), line, decision && badge(decision, `answered ${decision}`));
    };
    const items = rivals.length ? rivals.map(item) : muted("None.");
    return html("div", { class: "candidates" }, html("h3", {}, `Other candidates for the ${side} one`), items);
  });
}

// `shown` is the number of the pair on view, and `show(number)` brings up another.
function drawQuestion(card, shown, show) {
  const pair = card.pairs[shown];
  const { status, confidence, score, decision } = pair;
  const measure = confidence != null ? `confidence ${fixed(confidence)}` : score != null && `score ${fixed(score, 1)}`;
  const back = shown > 0 && html("button", { click: () => show(0) }, "Back to the question ", html("kbd", {}, "0"));
  const headings = ["left", "right"].map((side, i) => entityHeading(pair[side], pair.taken_by?.[i]));
  put("question", [
    html("div", { class: "controls" }, [
      html("h2", {}, shown ? "Is this runner-up the same?" : "Are these the same?"),
      decision && badge(decision, `answered ${decision}`),
      html("span", { class: "muted" }, status && present([IN_THE_RUN[status], measure]).join(", at ")),
      back,
    ]),
    html("div", { class: "evidence" }, [
      html("div", {}, html("div", { id: "pair", "aria-live": "polite" }, headings), sideBySide(card.evidence, shown)),
      html("div", {}, rivalLists(card, shown, show), contributionBars(card.evidence, shown)),
    ]),
  ]);
}

function drawEnd({ most, audit }, answered) {
  const title = audit ? "The audit is complete" : answered >= (most ?? Infinity) ? "That was the last question" : "No questions are left";
  const advice = audit
    ? "For a narrower interval, start the server again with a higher --count."
    : "You can still look up any pair in the report, and review it from there.";
  put("question", html("h2", {}, title), muted(advice));
}

function auditFigures({ links, precision, low, high, unsure }) {
  const widened = unsure ? ", widened by the unsure answers" : "";
  return [
    figure("Audited precision", percent(precision), `of a random sample of ${counted(links, "link")}`),
    figure("95% interval", precision === null ? "–" : `${percent(low)} to ${percent(high)}`, `for all the links${widened}`),
  ];
}

function fitFigures({ first, latest }) {
  const { added = 0, removed = 0 } = latest.updated ?? {};
  const rate = (label, name) => {
    // A run that finds no links has an estimate of 0, which says nothing.
    const [was, is] = [first, latest].map(({ estimate }) => percent(estimate?.[name] || null));
    return figure(label, is, was === is ? "estimated" : `estimated, ${was} at first`);
  };
  return [
    figure("Links", whole(latest.links), `${whole(added)} added, ${whole(removed)} removed`),
    latest.estimate && [rate("Precision", "precision"), rate("Recall", "recall")],
  ];
}

function fitNote({ audit, command, refitting, problem, fit }) {
  if (audit) return "The run's scores are hidden, so that they can't sway your answers.";
  if (!command) return "This run holds no linker, so nothing is refitted.";
  if (refitting) return "Refitting with your answers. You need not wait.";
  if (problem) return `The refit failed, and your answers are safe. ${problem}`;
  return fit ? "The figures and the questions follow all your answers." : "The linker refits as you answer.";
}

const answeredIn = ({ answers: { yes = 0, no = 0, unsure = 0 } }) => yes + no + unsure;

function drawStatus(status) {
  const { yes = 0, no = 0, unsure = 0 } = status.answers;
  const count = whole(answeredIn(status)) + (status.most ? ` of ${whole(status.most)}` : "");
  put("progress", [
    figure("Answers", count, `${whole(yes)} yes, ${whole(no)} no, ${whole(unsure)} unsure`),
    status.audit ? auditFigures(status.audit) : fitFigures(status),
  ]);
  const note = fitNote(status);
  if (byId("fit").textContent !== note) put("fit", note);
}

function drawKeeping({ file, command: line }) {
  const use = line ? "This makes a new run from them:" : "To use them, align again with --review and that file.";
  put("kept-in", "Each is written at once to ", html("code", {}, file), ". The run stays as it was. ", use);
  put("update", line && command(line));
}

function drawRecent(answers, open) {
  const item = ({ pair, decision }) => {
    const who = html("span", { class: "who" }, text(called(pair.left)), " · ", text(called(pair.right)));
    return html("button", { class: "candidate", click: () => open(pair) }, who, badge(decision));
  };
  put("recent", answers.length > 0 && html("h3", {}, "The latest in this tab"), answers.toReversed().map(item));
}
