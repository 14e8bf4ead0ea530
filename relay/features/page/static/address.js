// The part of the address after `#`, such as `#messages?show=failed`. It is all of a view's state.

import { useEffect, useState } from "./vendor/preact.js";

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

export function usePlace() {
  const [current, setCurrent] = useState(place);
  useEffect(() => {
    onhashchange = () => setCurrent(place());
    onhashchange();
  }, []);
  return current;
}

function place() {
  const [view, search] = location.hash.slice(1).split("?");
  return { view, values: Object.fromEntries(new URLSearchParams(search)) };
}
