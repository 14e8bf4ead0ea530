// The part of the address after `#`, such as `#messages?show=failed`. It is all of a view's state.

import { useEffect, useLayoutEffect, useState } from "./vendor/preact.js";

const LOADING_MS = 5_000;

/** Return a query string without the empty values. */
export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

export function address(view, values = {}) {
  return `#${[view, query(values)].filter(Boolean).join("?")}`;
}

/** Narrow the present view, without adding to the browser's history. */
export function refine(changes) {
  const { view, values } = place();
  location.replace(address(view, { ...values, ...changes }));
}

/** Return the view and its values. Back and Forward return to the row and the height that were left. */
export function usePlace() {
  const [current, setCurrent] = useState(place);
  useEffect(() => {
    const left = new Map();
    let visit = thisVisit();
    history.scrollRestoration = "manual";
    onhashchange = () => {
      left.set(visit, { y: scrollY, row: document.activeElement.closest("[data-row]")?.dataset.row });
      visit = thisVisit();
      setCurrent({ ...place(), spot: left.get(visit) });
    };
    setCurrent(place());
  }, []);
  useLayoutEffect(() => returnTo(current.spot), [current.view, query(current.values)]);
  return current;
}

/** Name the present entry of the browser's history. */
function thisVisit() {
  if (!history.state) history.replaceState(Math.random(), "");
  return history.state;
}

/** The view is still loading, so keep trying until it is there. Return a function that gives up. */
function returnTo({ y = 0, row } = {}) {
  const until = performance.now() + LOADING_MS;
  let frame;
  (function attempt() {
    scrollTo(0, y);
    const found = row && document.querySelector(`[data-row="${CSS.escape(row)}"]`);
    if (found) found.focus({ preventScroll: true });
    const isLoading = (y > 0 || row) && document.querySelector("main [aria-busy]");
    if (isLoading && performance.now() < until) frame = requestAnimationFrame(attempt);
  })();
  return () => cancelAnimationFrame(frame);
}

function place() {
  const [view, search] = location.hash.slice(1).split("?");
  return { view, values: Object.fromEntries(new URLSearchParams(search)) };
}
