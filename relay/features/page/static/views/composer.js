// The forms for an order, and for more words in an order's thread.

import { address } from "../address.js";
import { t } from "../language.js";
import { Form, Select } from "../parts.js";
import { html, useEffect, useRef } from "../vendor/preact.js";

/** A draft is kept with its recipient. An agent that is named by `to` has a draft of its own. */
export function Composer({ agents = [], status, to = "", focused }) {
  const box = useRef();
  const devices = status ? [status.device, ...status.peers.map(({ name }) => name)] : [];
  const places = [...agents.map((agent) => agent.address), ...devices].filter(Boolean).map((each) => [each, each]);
  const open = ({ id }) => (location.hash = address("message", { id }));
  useEffect(() => void (focused && box.current.focus()), [focused]);
  return html`
    <${Form} class="card composer" id="order ${to}" name="page.order" start=${{ to }} buttons=${[t("Send order")]} then=${open}>${(bind) => html`
      <textarea ref=${box} ...${bind("text")} required rows="3" aria-label=${t("Order")} placeholder=${t("What should be done?")} />
      <${Select} ...${bind("to")} required aria-label=${t("To")} choices=${[["", t("To…")], ...places]} />`}
    <//>`;
}

/** While the agent is at work on an order of the owner's, the words may join that turn. */
export function FollowUp({ to, re, canJoin }) {
  const buttons = canJoin ? [t("Add to the turn"), t("Queue it next")] : [t("Follow up")];
  const fields = ({ text }, pressed) => ({ to, re, text, joins: canJoin && pressed === 0 });
  const hint = canJoin ? t("{agent} reads this at its next step", { agent: to }) : t("Follow up with {agent}", { agent: to });
  return html`
    <${Form} class="card composer" id="thread ${re}" name="page.order" fields=${fields} buttons=${buttons}>${(bind) => html`
      <textarea ...${bind("text")} required rows="3" aria-label=${t("Follow-up")} placeholder=${hint} />`}
    <//>`;
}
