// @ts-check
// The Copy buttons.

/** @param {HTMLElement} button It follows the text that it copies. */
async function copy(button) {
  const source = /** @type {Element} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Plain HTTP has only the older way, which copies a selection, and would drop its last newline.
    const exactly = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", source.textContent ?? "");
      event.preventDefault();
    };
    document.addEventListener("copy", exactly);
    getSelection()?.selectAllChildren(source);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    document.removeEventListener("copy", exactly);
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("[data-copy]");
  if (button instanceof HTMLElement) copy(button);
});
