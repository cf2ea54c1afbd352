// Starts the served page: a question at a time, and the report behind a tab.

const KEYS = { y: "yes", n: "no", u: "unsure", z: "undo" };
const POLL_MS = 1000; // A refit takes longer, so its end is seen soon enough.
const RECENT = 5;
const UNDOABLE = 500; // answers, which is far within what a tab may store

const sitting = {
  card: null,
  shown: 0,
  status: null,
  busy: null,
  lost: false,
  reportedFit: null,
  // This tab's answers, as {pair, decision, was}. They outlive a reload.
  answers: JSON.parse(sessionStorage.getItem(TOKEN)) ?? [],
};

const mayAnswer = () => sitting.card && !(sitting.status.audit && sitting.shown);

function show(number) {
  const { card, status, answers } = sitting;
  const rivals = () => [...byId("question").querySelectorAll(".candidate")];
  const focused = rivals().indexOf(document.activeElement);
  sitting.shown = number;
  if (card) drawQuestion(card, number, show);
  else drawEnd(status, answeredIn(status));
  rivals()[focused]?.focus({ preventScroll: true });
  for (const id of ["yes", "no", "unsure"]) byId(id).disabled = !mayAnswer();
  byId("undo").disabled = !answers.length;
  if (byId("question").getBoundingClientRect().top < 0) byId("question").scrollIntoView();
}

function receive({ card, status }) {
  if (!sitting.status) {
    drawKeeping(status);
    document.querySelector("h1").textContent = status.audit ? "Audit" : "Review";
  }
  Object.assign(sitting, { card, status });
  drawStatus(status);
  drawRecent(sitting.answers.slice(-RECENT), reviewPair);
  show(0);
}

function remember(answers) {
  sitting.answers = answers.slice(-UNDOABLE);
  sessionStorage.setItem(TOKEN, JSON.stringify(sitting.answers));
}

// One request at a time, and the page moves on only when the server has replied.
async function exchange(request, failure = "") {
  while (sitting.busy) await sitting.busy;
  byId("review").setAttribute("aria-busy", true);
  sitting.busy = (async () => {
    try {
      receive(await request());
      put("alert");
    } catch (error) {
      put("alert", failure, error.message);
      if (error.status === 409) await ask("question").then(receive, () => {});
    }
  })();
  await sitting.busy;
  sitting.busy = null;
  byId("review").setAttribute("aria-busy", false);
}

// A key that comes before the next question has been drawn is no answer to it.
function answer(decision) {
  if (sitting.busy || !mayAnswer()) return;
  const { left, right, decision: was } = sitting.card.pairs[sitting.shown];
  const pair = { left, right };
  exchange(async () => {
    const reply = await ask("answer", { ...endsOf(pair), decision, was }, "POST");
    remember([...sitting.answers, { pair, decision, was }]);
    return reply;
  }, "Not saved. ");
}

function undo() {
  exchange(async () => {
    if (!sitting.answers.length) return sitting;
    const { pair, decision, was } = sitting.answers.at(-1);
    const forget = () => remember(sitting.answers.slice(0, -1));
    const taken = { ...endsOf(pair), decision: was, was: decision, stay: "" };
    const reply = await ask("answer", taken, "POST").catch((error) => {
      if (error.status === 409) forget();
      throw error;
    });
    forget();
    return reply;
  }, "Not undone. ");
}

async function reviewPair(pair) {
  await exchange(() => ask("question", endsOf(pair)));
  change({ view: "review" });
  scrollTo(0, 0);
}

async function poll() {
  try {
    const before = sitting.status;
    const status = document.hidden || sitting.busy ? null : await ask("status");
    // An answer's own reply may have overtaken this one.
    if (status && !sitting.busy && sitting.status === before) {
      const isNewFit = status.fit !== before?.fit;
      if (sitting.lost) put("alert");
      if (JSON.stringify(status) !== JSON.stringify(sitting.status)) drawStatus(status);
      Object.assign(sitting, { status: before && status, lost: false });
      if (isNewFit && !sitting.card) exchange(() => ask("question"));
    }
  } catch (error) {
    if (!sitting.lost && !byId("alert").textContent) put("alert", error.message);
    sitting.lost = true;
  }
  setTimeout(poll, POLL_MS);
}

// The report is of the latest fit when its tab is opened, and holds still while it is read.
async function openReport() {
  const { fit, audit } = sitting.status ?? {};
  if (sitting.reportedFit === fit) return;
  sitting.reportedFit = fit;
  byId("report").setAttribute("aria-busy", true);
  put("report", muted("Reading the run…"));
  const action = (pair) => !audit && html("button", { class: "review", click: () => reviewPair(pair) }, "Review this pair");
  try {
    const parts = await ask("report");
    await drawReport(async (name) => parts[name], action);
  } catch (error) {
    sitting.reportedFit = null;
    put("report", html("p", { class: "warning" }, error.message));
  }
}

function keydown(event) {
  if (byId("review").hidden || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  // On a keyboard with no Latin letters, the keys are where they would be.
  const key = (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^Key|^Digit/, "")).toLowerCase();
  const number = key === "escape" ? 0 : /^\d$/.test(key) ? Number(key) : -1;
  if (KEYS[key] === "undo") undo();
  else if (Object.hasOwn(KEYS, key)) answer(KEYS[key]);
  else if (!sitting.busy && sitting.card?.pairs[number]) show(number);
  else return;
  event.preventDefault();
}

document.title = "kgalign review";
byId("masthead").append(byId("tabs-template").content);
byId("report").hidden = true;
for (const decision of ["yes", "no", "unsure"]) byId(decision).addEventListener("click", () => answer(decision));
byId("undo").addEventListener("click", undo);
addEventListener("keydown", keydown);
for (const view of ["review", "report"]) byId(`${view}-tab`).addEventListener("click", () => change({ view }));
exchange(() => ask("question")).then(() => {
  watch(document.body, ["view"], () => {
    const current = state.view === "report" ? "report" : "review";
    for (const view of ["review", "report"]) {
      byId(view).hidden = view !== current;
      byId(`${view}-tab`).setAttribute("aria-pressed", view === current);
    }
    if (current === "report") openReport();
  });
  poll();
});
