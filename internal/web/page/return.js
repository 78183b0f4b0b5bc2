// @ts-check
// Brings back what was open, and the reader's place, after Back or a reload. A first visit goes to the row that its address names.

const visitKey = `pgflatline ${location.pathname}${location.search}`;

/**
 * Names an element in a way that outlasts a reload.
 * @param {Element} element
 * @returns {string}
 */
const pathOf = (element) => (element.id || !element.parentElement ? element.id : `${pathOf(element.parentElement)}/${keyOf(element)}`);

function saveVisit() {
  const open = Object.fromEntries([...document.querySelectorAll("details")].map((details) => [pathOf(details), details.open]));
  const blocks = blocksBeingRead();
  const anchor = blocks[blocks.length >> 1]?.closest("[id]");
  sessionStorage.setItem(visitKey, JSON.stringify({ open, scrollY, anchor: anchor?.id, top: anchor?.getBoundingClientRect().top }));
}

/** @returns {boolean} Whether there was a visit to return to. */
function restoreVisit() {
  const stored = sessionStorage.getItem(visitKey);
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const visit = navigation?.type === "navigate" ? null : JSON.parse(stored ?? "null");
  if (!visit) return false;
  for (const details of document.querySelectorAll("details")) details.open = visit.open[pathOf(details)] ?? details.open;
  // What is above the place may have grown or shrunk meanwhile.
  const anchor = document.getElementById(visit.anchor);
  scrollToPlace(anchor ? anchor.getBoundingClientRect().top + scrollY - visit.top : visit.scrollY);
  return true;
}

let returned = false;
try {
  returned = restoreVisit();
  history.scrollRestoration = "manual";
  addEventListener("pagehide", saveVisit);
} catch {
  // The browser allows no storage, and restores what it can by itself.
}
if (!returned) document.querySelector("[data-linked]")?.scrollIntoView();
