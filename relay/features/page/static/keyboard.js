// The keys that work in every view, and keeping the focus somewhere when its element goes.

export function listenToKeys() {
  document.onkeydown = (event) => {
    const { key, code, target } = event;
    if (key === "Escape" && !event.isComposing) target.closest("[tabindex='-1']")?.focus({ preventScroll: true });
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select, textarea")) return;
    // By position as well, since a Korean layout puts other letters on those keys.
    const letter = /^[a-z]$/i.test(key) ? key : { KeyJ: "j", KeyK: "k" }[code];
    if (letter === "j" || letter === "k") step(letter === "j" ? 1 : -1);
    if (key === "Enter" && target.matches("[data-row]")) target.querySelector("[data-opens]")?.click();
    if (key === "/") {
      event.preventDefault();
      document.querySelector("[type=search]")?.focus();
    }
  };
}

function step(direction) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  rows[at < 0 ? 0 : at + direction]?.focus();
}

/** A browser would drop the focus to the top of the page. Give it to its row, or else to the nearest. */
export function keepFocus() {
  let heirs = [];
  let focused;
  document.addEventListener("focusin", (event) => {
    const rows = [...document.querySelectorAll("[data-row]")];
    const at = rows.indexOf(event.target.closest("[data-row]"));
    const near = at < 0 ? [] : [...rows.slice(at), ...rows.slice(0, at).reverse()];
    [focused, heirs] = [event.target, [...near, ...event.composedPath()]];
  });
  new MutationObserver(() => {
    if (focused?.isConnected !== false || document.activeElement !== document.body) return;
    heirs.find((each) => each.isConnected && each.matches?.("[tabindex]"))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
