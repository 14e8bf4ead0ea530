// Calling the daemon's operations: `useCall` keeps an answer fresh, and `useAction` changes things.

import { admit } from "./guard.js";
import { t } from "./language.js";
import { useEffect, useRef, useState } from "./vendor/preact.js";

// Asking another device costs both of them edits of their mailboxes, which must stay rare.
export const FROM_AFAR_MS = 300_000;
// For what reads folders, and not the database.
export const FROM_FILES_MS = 2_000;
// For what is loaded again only on request.
export const ONCE_MS = 86_400_000;
const AFTER_FAILURE_MS = 30_000;

/** It carries "change", when any answer may be out of date, and "notice", for the owner to read. */
export const events = new EventTarget();

export function announceChange() {
  events.dispatchEvent(new Event("change"));
}

/** With no text, it takes the last notice away. */
export function notify(text, tone) {
  events.dispatchEvent(new CustomEvent("notice", { detail: text && { text, tone } }));
}

/** Return an operation's result. The Error that it may throw has a message that is fit to show. */
export async function call(name, fields = {}, callId = "") {
  let response, answer;
  try {
    response = await fetch(`/page/call/${name}`, {
      method: "POST",
      headers: { "Call-Id": callId },
      body: JSON.stringify(fields),
      signal: AbortSignal.timeout(90_000),
    });
    answer = await response.json();
  } catch {
    throw new Error(t("The daemon does not answer."));
  }
  if (response.ok) return answer;
  const signedOut = answer.field === "Authorization";
  const text = signedOut ? t("Signed out. Run “relay web” on this page's device for a new link.") : answer.error;
  throw Object.assign(new Error(text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))), {
    needsSignIn: response.status === 401,
  });
}

/**
 * Return `{ data, error, reload }`, loading again after each change, but not within `restMs`.
 * `data` is never the answer to other fields. A hidden tab loads only what is `urgent`.
 */
export function useCall(name, fields = {}, { restMs = 0, urgent = false } = {}) {
  const key = JSON.stringify([name, fields, restMs]);
  const [state, setState] = useState({});
  const reload = useRef();
  useEffect(() => {
    let timer, busy, again, gone;
    let notBefore = 0;

    async function load() {
      clearTimeout(timer);
      again = busy;
      if (busy) return;
      busy = true;
      const outcome = await call(name, fields).then((data) => ({ data }), (error) => ({ error }));
      if (gone) return;
      setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
      notBefore = Date.now() + (outcome.error && restMs < ONCE_MS ? Math.min(restMs, AFTER_FAILURE_MS) : restMs);
      busy = false;
      if (again) onChange();
    }

    function onChange() {
      clearTimeout(timer);
      if (urgent || !document.hidden) timer = setTimeout(load, notBefore - Date.now());
    }

    reload.current = load;
    events.addEventListener("change", onChange);
    load();
    return () => {
      gone = true;
      clearTimeout(timer);
      events.removeEventListener("change", onChange);
    };
  }, [key]);
  return { ...(state.key === key && state), reload: () => reload.current() };
}

/**
 * Return `[act, busy]`. `act` calls an operation, shows its warnings or else `done`, which may be a
 * function of the result, and gives that result. After a failure it shows that, and gives nothing.
 */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const running = useRef(false);

  async function act(name, fields, { done, callId } = {}) {
    if (running.current || !admit()) return undefined;
    setBusy((running.current = true));
    try {
      const result = await call(name, fields, callId);
      const warnings = [...result.warnings, result.warning].filter(Boolean);
      if (warnings.length) notify(warnings.join("\n"), "warn");
      else notify(done instanceof Function ? done(result) : done, "good");
      return result;
    } catch (error) {
      notify(error.message, "bad");
      return undefined;
    } finally {
      setBusy((running.current = false));
      announceChange();
    }
  }

  return [act, busy];
}
