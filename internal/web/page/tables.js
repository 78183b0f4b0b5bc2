// @ts-check
// Sorts and filters the tables. Both are kept in the address's fragment, so they outlast Back and a reload.

const tableSettings = () => new URLSearchParams(location.hash.slice(1));

/**
 * @param {string} name
 * @param {string} value
 */
function saveTableSetting(name, value) {
  const settings = tableSettings();
  if (value) settings.set(name, value);
  else settings.delete(name);
  history.replaceState(null, "", Object.assign(new URL(location.href), { hash: String(settings) }));
  arrangeTables(document);
}

/** @param {string} text */
const searchable = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();

/**
 * @param {HTMLTableRowElement} row
 * @param {number} column
 * @returns {string | number}
 */
function sortKey(row, column) {
  const cell = row.cells[column];
  return column === 0 ? searchable(cell.textContent ?? "") : Number(cell.dataset.value ?? -Infinity);
}

/** @param {HTMLElement} header */
const sortName = (header) => searchable(header.textContent ?? "").replaceAll(" ", "_");

/**
 * @param {HTMLTableElement} table
 * @param {string} id
 * @param {string} sort A column's name, after a minus if the order is descending.
 */
function sortTable(table, id, sort) {
  const [body, descending] = [table.tBodies[0], sort.startsWith("-")];
  for (const header of table.rows[0].cells) {
    const [column, sorted] = [header.cellIndex, sortName(header) === sort.replace("-", "")];
    if (!header.firstElementChild) {
      header.replaceChildren(Object.assign(document.createElement("button"), { id: `${id}-sort-${column}`, textContent: header.textContent }));
    }
    if (!sorted) {
      header.removeAttribute("aria-sort");
      continue;
    }
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    delete body.dataset.order; // an order that was asked for is exact
    body.append(...[...body.rows].sort((a, b) => {
      const [x, y] = [sortKey(a, column), sortKey(b, column)];
      return (Number(x > y) - Number(x < y)) * (descending ? -1 : 1);
    }));
  }
}

/** @param {Document} page The one that is shown, or a fresh one that is about to be. */
function arrangeTables(page) {
  const settings = tableSettings();
  for (const section of page.querySelectorAll("section.table")) {
    const [table, input, filter] = [section.querySelector("table"), section.querySelector("input"), settings.get(`${section.id}.filter`) ?? ""];
    if (input && input.value !== filter) input.value = filter;
    if (!table) continue;
    sortTable(table, section.id, settings.get(`${section.id}.sort`) ?? "");
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) row.hidden = !String(sortKey(row, 0)).includes(searchable(filter));
    table.hidden = rows.every((row) => row.hidden);
    section.querySelector(".no-match")?.toggleAttribute("hidden", !table.hidden);
  }
}

document.addEventListener("click", (event) => {
  const header = /** @type {Element} */ (event.target).closest("th");
  if (!header) return;
  const order = header.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : header.cellIndex > 0;
  saveTableSetting(`${header.closest("section")?.id}.sort`, (descending ? "-" : "") + sortName(header));
});
document.addEventListener("input", (event) => {
  const input = /** @type {HTMLInputElement} */ (event.target);
  saveTableSetting(`${input.dataset.filters}.filter`, input.value);
});
addEventListener("hashchange", () => arrangeTables(document));
document.body.classList.add("scripted");
arrangeTables(document);
