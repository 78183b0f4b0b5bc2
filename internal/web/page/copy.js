// @ts-check
// The Copy buttons.

/** @param {HTMLElement} button It follows the text that it copies. */
async function copy(button) {
  const source = /** @type {Element} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Plain HTTP has only the older way, which copies a selection.
    getSelection()?.selectAllChildren(source);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("[data-copy]");
  if (button instanceof HTMLElement) copy(button);
});
