// @ts-check
// Changes the page into a fresh copy of it, touching only what differs. What is selected,
// focused or open therefore stays so, and the page never has to pause for a reader.

/** Rows whose costs are within this factor of each other keep their order. */
const similarCost = 1.5;

/**
 * Nodes with the same key stand for the same thing. Those without one of their own are matched in order.
 * @param {Node} node
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.id}` : node.nodeName;
}

/** @param {Node} row */
const groupOf = (row) => (row instanceof HTMLElement ? row.dataset.group : undefined);

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function patch(shown, fresh) {
  if (shown instanceof Text && fresh instanceof Text) patchText(shown, fresh.data);
  if (!(shown instanceof Element && fresh instanceof Element) || shown.matches("[data-copy], noscript")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

/**
 * Replaces only the middle that differs, which leaves a selection around it whole.
 * @param {Text} shown
 * @param {string} text
 */
function patchText(shown, text) {
  const old = shown.data;
  if (old === text) return;
  let [start, tail] = [0, 0];
  while (old[start] === text[start]) start++;
  while (tail < Math.min(old.length, text.length) - start && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  shown.replaceData(start, old.length - start - tail, text.slice(start, text.length - tail));
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const node of shown.childNodes) unmatched.set(keyOf(node), [...(unmatched.get(keyOf(node)) ?? []), node]);
  /** @type {Set<ChildNode>} The rows that are new, or have changed their group, as a finding does when it clears. */
  const arrivals = new Set();
  let wanted = [...fresh.childNodes].map((node) => {
    const match = unmatched.get(keyOf(node))?.shift();
    if (!match || groupOf(match) !== groupOf(node)) arrivals.add(match ?? node);
    if (match) patch(match, node);
    return match ?? node;
  });
  for (const node of [...unmatched.values()].flat()) node.remove();
  if (shown.hasAttribute("data-order")) wanted = steadyOrder(shown, wanted, arrivals);
  // Moving an element drops its focus and its selection, so the space between elements, and the other elements, give way instead.
  const selection = getSelection();
  const held = selection && !selection.isCollapsed ? selection.anchorNode : document.activeElement;
  let next = shown.firstChild;
  for (const node of wanted) {
    while (node instanceof Element && node.parentNode === shown && next instanceof Text) {
      const space = next;
      next = space.nextSibling;
      space.remove();
    }
    if (node === next || (node.parentNode === shown && node.contains(held))) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

/**
 * Keeps a list's rows in the order that they have, and puts an arrival above all that follow it in wanted.
 * In a "steady" list, a row then overtakes those that it should, unless their costs are similar.
 * @param {Element} list
 * @param {ChildNode[]} wanted
 * @param {Set<ChildNode>} arrivals
 */
function steadyOrder(list, wanted, arrivals) {
  const rows = [...list.childNodes].filter((row) => !arrivals.has(row));
  const rank = new Map(wanted.map((row, i) => [row, i]));
  for (const arrival of arrivals) {
    const below = rows.findIndex((row) => Number(rank.get(row)) > Number(rank.get(arrival)));
    rows.splice(below < 0 ? rows.length : below, 0, arrival);
  }
  if (list.getAttribute("data-order") === "kept") return rows;
  /** @param {ChildNode} row */
  const cost = (row) => Number(row instanceof HTMLElement ? row.dataset.cost : NaN);
  /** @type {(row: ChildNode, above: ChildNode) => boolean} */
  const overtakes = (row, above) => wanted.indexOf(row) < wanted.indexOf(above) && !(cost(row) <= similarCost * cost(above));
  for (let i = 1; i < rows.length; i++) {
    const to = rows.slice(0, i).findIndex((above) => overtakes(rows[i], above));
    if (to >= 0) rows.splice(to, 0, ...rows.splice(i, 1));
  }
  return rows;
}
