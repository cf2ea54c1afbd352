// Making elements. Children that are strings become text nodes, so no text is ever parsed as markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(node, { style, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  Object.assign(node.style, style); // The page's policy forbids the attribute.
  node.append(...present(children));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);
const put = (id, ...children) => byId(id).replaceChildren(...present(children));

// A user's text, which may run from right to left.
const text = (value, attributes = {}) => html("bdi", attributes, value);
const muted = (...children) => html("p", { class: "muted" }, ...children);
const term = (word) => html("b", {}, word);
const badge = (status, label = status) => html("span", { class: `badge is-${status}` }, label);
const figure = (label, value, note) =>
  html("div", { class: "figure" }, html("h3", {}, label), html("b", {}, value), muted(note));

function named({ name, identifier }) {
  if (!name || name === identifier) return [text(identifier)];
  return [text(name), html("span", { class: "identifier" }, text(identifier))];
}

// A shell command whose lines break between its words, and not at an option's hyphens.
const shellWords = (line) =>
  html("code", {}, line.split(/(\s+)/).map((part, i) => (i % 2 ? part : html("span", {}, part))));

// The same, and a button that copies it.
function command(line) {
  const code = shellWords(line);
  async function click({ target }) {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(line).then(() => (target.textContent = "Copied"), () => {});
  }
  return [code, html("button", { click }, "Copy")];
}

function once(compute) {
  let value;
  return () => (value ??= compute());
}
