// What is typed into a form stays with the tab, through other views and through a reload.

import { useState } from "./vendor/preact.js";

/**
 * Return `[draft, change]`. `change` merges some fields in, or with none forgets the draft.
 * Each version has its own `callId`, so sending it again after a lost answer does not act twice.
 */
export function useDraft(key) {
  const [, redraw] = useState();
  const read = () => JSON.parse(sessionStorage.getItem(`draft ${key}`) ?? "{}");

  function change(fields) {
    const bytes = [...crypto.getRandomValues(new Uint8Array(8))];
    const callId = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    if (fields) sessionStorage.setItem(`draft ${key}`, JSON.stringify({ ...read(), ...fields, callId }));
    else sessionStorage.removeItem(`draft ${key}`);
    redraw(callId);
  }

  return [read(), change];
}
