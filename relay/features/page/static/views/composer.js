// The form for an order, or for a follow-up in an order's thread.

import { address } from "../address.js";
import { useAction } from "../api.js";
import { html, useEffect, useRef, useState } from "../vendor/preact.js";

// Leaving a view must not cost what was typed in it.
const drafts = new Map();

function newDraft(text) {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  // An idempotency key, so that a retry after a lost answer gives no second order.
  return { text, callId: [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("") };
}

/** With `re` it follows that 명령 up at `to`. Otherwise `to` is only the first choice. */
export function Composer({ agents = [], status, to = "", re, focused }) {
  const [draft, setDraft] = useState(() => drafts.get(re) ?? newDraft(""));
  const [chosen, setChosen] = useState("");
  const [act, busy] = useAction();
  const box = useRef();
  const devices = status ? [status.device, ...status.peers.map(({ name }) => name)] : [];
  const places = [...new Set([to, ...agents.map((agent) => agent.address), ...devices])].filter(Boolean);
  useEffect(() => void (focused && box.current.focus()), [focused]);

  function change(text) {
    drafts.set(re, newDraft(text));
    setDraft(drafts.get(re));
  }

  async function send(event) {
    event.preventDefault();
    const sent = await act("messages.order", { to: chosen || to, text: draft.text, re }, { callId: draft.callId });
    if (!sent) return;
    change("");
    if (!re) location.hash = address("message", { id: sent.message.id });
  }

  function choose({ target }) {
    setChosen(target.value);
    change(draft.text);
  }

  return html`
    <form class="card composer" onSubmit=${send}>
      <textarea ref=${box} required rows="3" value=${draft.text} aria-label=${re ? "Follow-up" : "Order"}
        placeholder=${re ? `Follow up with ${to}` : "What should be done?"}
        onInput=${({ target }) => change(target.value)}
        onKeyDown=${({ key, ctrlKey, metaKey, target }) => key === "Enter" && (ctrlKey || metaKey) && target.form.requestSubmit()} />
      ${!re && html`
        <select required aria-label="To" value=${chosen || to} onChange=${choose}>
          <option value="">To…</option>
          ${places.map((each) => html`<option key=${each} value=${each}>${each}</option>`)}
        </select>`}
      <button class="primary" aria-disabled=${busy}>${re ? "Follow up" : "Send order"}</button>
    </form>`;
}
