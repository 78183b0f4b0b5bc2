// @ts-check
// Adds sorting, filtering, copying and refreshing. The page reads as well without them.
"use strict";

const refreshMillis = 5000;

/** @type {Map<string, { column: number, descending: boolean }>} */
const sorts = new Map();

/**
 * @param {HTMLTableRowElement} row
 * @param {number} column
 * @returns {string | number}
 */
function sortKey(row, column) {
  const cell = row.cells[column];
  return column === 0 ? (cell.textContent ?? "").trim().toLowerCase() : Number(cell.dataset.value ?? -Infinity);
}

/** @param {Element} region A table's container, whose id names its sort and its filter. */
function arrange(region) {
  const table = region.querySelector("table");
  if (!table) return;
  const sort = sorts.get(region.id);
  for (const header of table.rows[0].cells) {
    if (!header.firstElementChild) {
      const button = Object.assign(document.createElement("button"), { id: `${region.id}-sort-${header.cellIndex}`, textContent: header.textContent });
      header.replaceChildren(button);
    }
    header.ariaSort = sort?.column === header.cellIndex ? (sort.descending ? "descending" : "ascending") : null;
  }
  const rows = [...table.tBodies[0].rows];
  if (sort) {
    rows.sort((a, b) => {
      const [x, y] = [sortKey(a, sort.column), sortKey(b, sort.column)];
      return (Number(x > y) - Number(x < y)) * (sort.descending ? -1 : 1);
    });
    table.tBodies[0].append(...rows);
  }
  const filter = /** @type {HTMLInputElement} */ (document.querySelector(`[data-filters="${region.id}"]`)).value.toLowerCase();
  for (const row of rows) row.hidden = !String(sortKey(row, 0)).includes(filter);
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = /** @type {Element} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Plain HTTP has no clipboard, so the text is selected instead.
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
}

async function refresh() {
  const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(2 * refreshMillis) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const [focused, selection, { scrollX, scrollY }] = [document.activeElement?.id, getSelection(), window];
    for (const region of document.querySelectorAll("[data-live]")) {
      const replacement = fresh.getElementById(region.id);
      // Text that is selected stays, unless the verdict has changed.
      const selecting = selection && !selection.isCollapsed && region.contains(selection.anchorNode);
      if (replacement && (!selecting || fresh.title !== document.title)) {
        const { scrollLeft } = region;
        region.replaceChildren(...replacement.childNodes);
        arrange(region);
        region.scrollLeft = scrollLeft;
      }
    }
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    scrollTo(scrollX, scrollY);
    [document.title, offline.hidden] = [fresh.title, true];
  } catch {
    [document.title, offline.hidden] = ["No answer · pgflatline", false];
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, refreshMillis);
}

document.addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("button");
  const [header, region] = [button?.closest("th"), button?.closest("[data-live]")];
  if (header && region) {
    const last = sorts.get(region.id);
    sorts.set(region.id, { column: header.cellIndex, descending: last?.column === header.cellIndex ? !last.descending : header.cellIndex > 0 });
    arrange(region);
  } else if (button) {
    copy(button);
  }
});
document.addEventListener("input", () => document.querySelectorAll("[data-live]").forEach(arrange));
document.body.classList.add("scripted");
document.querySelectorAll("[data-live]").forEach(arrange);
setTimeout(keepFresh, refreshMillis);
