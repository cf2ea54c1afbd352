// Tables that stay quick at any size, because only one page of rows is ever in the document.

const cell = (...children) => html("td", {}, ...children);
const numberCell = (...children) => html("td", { class: "number" }, ...children);

// On a phone a row is a block, in which each cell says which column it is.
function showRows(table, rows) {
  const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  for (const row of rows) [...row.cells].forEach((td, i) => (td.dataset.label = headings[i]));
  table.tBodies[0].replaceChildren(...rows);
}

// Returns the function that shows a list of items.
function pagedTable(table, pager, size, makeRow) {
  let items = [];
  let start = 0;
  let empty = "";
  const status = html("span", { role: "status" });
  const previous = html("button", { click: () => draw(start - size) }, "Previous");
  const next = html("button", { click: () => draw(start + size) }, "Next");
  function draw(from) {
    start = from;
    const page = [...items.slice(start, start + size)];
    showRows(table, page.map(makeRow));
    const range = `${whole(start + 1)}–${whole(start + page.length)} of ${whole(items.length)}`;
    status.textContent = page.length ? range : empty;
    const focused = document.activeElement;
    previous.disabled = start === 0;
    next.disabled = start + size >= items.length;
    if (pager.contains(focused) && focused.disabled) (focused === next ? previous : next).focus();
  }
  pager.append(status, previous, next);
  return (shown, whenEmpty = "Nothing to show") => {
    [items, empty] = [shown, whenEmpty];
    draw(0);
  };
}

// A row under which `content()` opens.
function openingRow(kind, cells, content) {
  function toggle() {
    const open = row.getAttribute("aria-expanded") === "true";
    row.setAttribute("aria-expanded", !open);
    if (open) return row.nextElementSibling.remove();
    row.after(html("tr", { class: "opened" }, html("td", { colspan: cells.length }, content())));
  }
  function keydown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle();
  }
  function click() {
    const selection = getSelection(); // A drag that selects an identifier opens nothing.
    if (selection.isCollapsed || !row.contains(selection.anchorNode)) toggle();
  }
  const attributes = { class: kind, tabindex: 0, "aria-expanded": false, click, keydown };
  const row = html("tr", attributes, cells);
  return row;
}
