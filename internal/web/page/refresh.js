// @ts-check
// Fetches the page again every few seconds, and says in the header when what is shown is no longer current.

const refreshMillis = 5000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** When the page that is shown arrived. */
let receivedAt = Date.now();
/** Why the last refresh failed, if it did. */
let failure = "";
let refreshing = false;

/** @param {number} seconds */
function ago(seconds) {
  if (seconds < 120) return `${Math.max(Math.round(seconds), 1)} s ago`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}

/** Only a fresh page takes a warning away again. */
function showAge() {
  const [page, label] = [byId("page"), document.getElementById("age")];
  const age = Number(page.dataset.age) + (Date.now() - receivedAt) / 1000;
  if (label) patchText(/** @type {Text} */ (label.firstChild), ago(age));
  const warning = failure || (age > Number(page.dataset.staleAfter) ? "Out of date" : "");
  if (!warning) return;
  page.classList.add("stale");
  patchText(/** @type {Text} */ (byId("state").firstChild), warning);
  document.title = `${warning} · pgflatline`;
}

async function refresh() {
  if (document.hidden || refreshing) return;
  refreshing = true;
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(2 * refreshMillis) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // The exporter's own page counts whatever its status: a 404 says that the target is gone.
    const page = fresh.querySelector("#page[data-age]");
    failure = page ? "" : `The exporter does not answer (HTTP ${response.status})`;
    if (page) {
      arrangeTables(fresh);
      keepingPlace(() => patch(byId("page"), page));
      [document.title, receivedAt] = [fresh.title, Date.now()];
    }
  } catch {
    failure = "The exporter does not answer";
  }
  refreshing = false;
  showAge();
}

setInterval(refresh, refreshMillis);
setInterval(showAge, 1000);
document.addEventListener("visibilitychange", refresh);
