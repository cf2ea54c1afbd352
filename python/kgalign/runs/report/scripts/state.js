// What the page shows is kept in its address. Controls and tables are both drawn from there, so
// they agree after Back, Forward and a reload.

const DEFAULTS = {
  view: "review",
  threshold: "",
  format: "sameas",
  search: "",
  status: "any",
  source: "any",
  band: "",
  scope: "kept",
  order: "best",
  relation: "",
};

const state = {};
let watchers = [];
let lastChanged = null;

function adopt(next) {
  const changed = Object.keys(DEFAULTS).filter((key) => key in next && next[key] !== state[key]);
  for (const key of changed) state[key] = next[key];
  watchers = watchers.filter(({ element }) => element.isConnected);
  for (const { keys, draw } of watchers) if (keys.some((key) => changed.includes(key))) draw();
}

// A run of changes to one control is one step of the history.
function change(changes, { continuous = false } = {}) {
  adopt(changes);
  const chosen = Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]);
  const address = new URL(`#${new URLSearchParams(chosen)}`, location);
  if (address.hash === location.hash) return;
  const keys = Object.keys(changes).join();
  history[continuous && keys === lastChanged ? "replaceState" : "pushState"](null, "", address);
  lastChanged = keys;
}

// Draw now, and whenever one of the keys changes while the element is on the page.
function watch(element, keys, draw) {
  watchers.push({ element, keys, draw });
  draw();
}

// A choice that a list doesn't offer, as from an edited address, counts as its default.
function bind(control, key) {
  const continuous = control.tagName === "INPUT";
  const event = continuous ? "input" : "change";
  control.addEventListener(event, () => change({ [key]: control.value }, { continuous }));
  watch(control, [key], () => {
    if (control.value !== state[key]) control.value = state[key];
    if (control.selectedIndex < 0) control.value = state[key] = DEFAULTS[key];
  });
}

function readAddress() {
  lastChanged = null;
  adopt({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
}
addEventListener("popstate", readAddress);
readAddress();
