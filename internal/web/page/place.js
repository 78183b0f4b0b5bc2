// @ts-check
// Keeps what is being read where it is on the screen, while the page above it grows or shrinks.

/**
 * What is under the header, or in a closed <details>, has a place on the screen and yet is not being read.
 * @param {Element} element
 */
function inView(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  const covered = document.querySelector("header")?.getBoundingClientRect().bottom ?? 0;
  return height > 0 && bottom > Math.max(covered, 0) && top < innerHeight && !element.closest("details:not([open]) > :not(summary)");
}

/** The blocks on the screen: those of the section with the focus, if it has any there. */
function blocksBeingRead() {
  const blocks = [...document.querySelectorAll("main :is(h1, h2, h3, p, pre, li, tr, summary)")].filter(inView);
  const section = document.activeElement?.closest("main > section");
  const focused = blocks.filter((block) => section?.contains(block));
  // A reader at the very top is watching the verdict, and should see a finding arrive.
  return focused.length > 0 || scrollY === 0 ? focused : blocks;
}

/** @param {() => void} change */
function keepingPlace(change) {
  const focused = document.activeElement;
  /** @param {Element} block */
  const offset = (block) => block.getBoundingClientRect().top + scrollY;
  const [from, before] = [scrollY, blocksBeingRead().map((block) => ({ block, top: offset(block) }))];
  change();
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  // The median, so that one row that has changed its rank does not take the screen with it.
  const shifts = before.filter(({ block }) => block.getClientRects().length > 0).map(({ block, top }) => offset(block) - top).sort((a, b) => a - b);
  // If all that was being read has gone, the verdict at the top says why.
  const to = before.length > 0 && shifts.length === 0 ? 0 : from + (shifts[shifts.length >> 1] ?? 0);
  scrollToPlace(to);
}

/** @param {number} to */
function scrollToPlace(to) {
  // A page that has become too short could not be scrolled there.
  document.body.style.setProperty("--least-height", to > 0 ? `${to + innerHeight}px` : "0");
  if (Math.abs(to - scrollY) >= 1) scrollTo(scrollX, to);
}
