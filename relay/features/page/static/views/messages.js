// Every message, newest first, a page at a time.

import { address, refine } from "../address.js";
import { useCall } from "../api.js";
import { Act, Choice, Heading, howMany, Item, joined, List, Loaded, Search } from "../parts.js";
import { html } from "../vendor/preact.js";
import { Composer } from "./composer.js";

const SHOWN = [["", "All"], ["commands", "Commands"], ["open", "Open"], ["failed", "Failed"]];
const ACTIONS = {
  retry: ["Retry", "page.retry", "Sent again."],
  cancel: ["Cancel", "messages.cancel", "Asked to cancel it."],
  stop: ["Stop", "messages.stop", "Asked to stop. That takes effect at the next step."],
};

export function Messages({ values: { show, search, to, before, order }, status }) {
  const page = useCall("page.messages", { show, search, to, before });
  const agents = useCall("agents.list").data?.agents ?? [];
  const link = (changes) => address("messages", { show, search, to, ...changes });
  return html`
    <${Heading} title="Messages">
      <search class="filters">
        <${Search} value=${search} />
        <${Choice} label="Show" name="show" value=${show} choices=${SHOWN} />
        <${Choice} label="Recipient" name="to" value=${to} choices=${[["", "To anyone"], ...agents.map((each) => [each.address, each.address])]} />
        <button aria-expanded=${Boolean(order)} onClick=${() => refine({ order: order ? "" : "new" })}>New order</button>
      </search>
    <//>
    ${order && html`<${Composer} agents=${agents} status=${status.data} to=${order.includes("/") ? order : ""} focused />`}
    <${Loaded} from=${page}>${({ rows, rest }) => html`
      <${List} empty=${show || search || to ? "Nothing matches." : "No messages yet."}>
        ${rows.map((row) => html`<${MessageItem} key=${row.id} row=${row} />`)}
      <//>
      <p class="paging">
        ${before && html`<a href=${link({})}>Newest</a>`}
        ${rest > 0 && html`<a href=${link({ before: rows.at(-1).id })}>Older (${howMany(rest)} more)</a>`}
      </p>`}
    <//>`;
}

/** Return how a message stands, in a word and as a colour. */
export function standing({ type, state, detail, activity }) {
  if (detail === "cancelled") return ["cancelled", "idle"];
  if (state === "FAILED") return [["answered", "sent", "delivered", "taken"].includes(detail) ? "failed" : `failed: ${detail}`, "bad"];
  if (state === "COMPLETED") return type === "명령" ? ["done", "good"] : [null, "idle"];
  return [activity ?? detail, { blocked: "warn", stalled: "warn" }[activity] ?? "busy"];
}

export function MessageItem({ row, children }) {
  const [word, tone] = standing(row);
  const files = row.file_count > 0 && `📎 ${row.file_count}`;
  return html`
    <${Item} tone=${tone} title=${row.text || "(no text)"} href=${address("message", { id: row.id })} at=${row.created_at}
      detail=${joined(row.type, `${row.source} → ${row.target}`, word, files)} note=${row.why}>
      <${Actions} row=${row} />${children}
    <//>`;
}

export function Actions({ row: { id, actions } }) {
  return actions.map((action) => {
    const [label, name, done] = ACTIONS[action];
    return html`<${Act} key=${action} name=${name} fields=${{ id }} done=${done}>${label}<//>`;
  });
}
