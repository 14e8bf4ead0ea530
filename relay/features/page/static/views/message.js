// One message: its whole text, its thread and result, its files and its history.

import { address } from "../address.js";
import { useCall } from "../api.js";
import { Heading, Loaded, Prose, Section, Time, Toggle } from "../parts.js";
import { html, useState } from "../vendor/preact.js";
import { Composer } from "./composer.js";
import { Actions, standing } from "./messages.js";

const KINDS = { 명령: "Order", 결과: "Result", 알림: "Notice", 상태: "Update" };
const moment = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export function Message({ values: { id = "" } }) {
  const opened = useCall("page.message", { id });
  const message = opened.data?.message;
  return html`
    <${Heading} title=${message ? `${KINDS[message.type]} for ${message.target}` : "Message"}><a href="#messages">All messages</a><//>
    <${Loaded} from=${opened}>${({ re, deadline, thread, history, worker, first }) => html`
      <div class="columns" key=${message.id}>
        <div>
          ${re && html`<p class="muted lead">It belongs to <a href=${address("message", { id: re })}>an earlier order</a>.</p>`}
          ${[message, ...thread].map((entry) => html`<${Entry} key=${entry.id} entry=${entry} thread=${thread} />`)}
          ${worker && html`<${Composer} to=${worker} re=${first} />`}
        </div>
        <${Section} title="History">
          <dl class="card facts">
            <dt>Id</dt><dd><code>${message.id}</code></dd>
            ${history.map(({ at, event }) => html`<dt>${moment.format(new Date(at))}</dt><dd>${event}</dd>`)}
            ${deadline && html`<dt>Deadline</dt><dd><${Time} at=${deadline} /></dd>`}
          </dl>
        <//>
      </div>`}
    <//>`;
}

function Entry({ entry, thread }) {
  const [raw, setRaw] = useState(false);
  const [word, tone] = standing(entry);
  const isExplained = thread.length > 0 && (entry.detail === "answered" || entry.activity === "working");
  return html`
    <article class="card entry ${entry.type === "결과" && tone === "idle" ? "good" : tone}" aria-label=${KINDS[entry.type]} tabindex="-1" data-row>
      <header>
        <b>${KINDS[entry.type]}</b>
        <span class="muted">${entry.source} → ${entry.target} · <${Time} at=${entry.created_at} /></span>
        ${word && html`<span class="badge">${word}</span>`}
        ${entry.html != null && html`<${Toggle} on=${raw} set=${setRaw}>Raw<//>`}
      </header>
      ${entry.quoted && html`<blockquote>${entry.quoted}</blockquote>`}
      ${entry.html == null ? html`<p class="text">${entry.text}</p>` : html`<${Prose} markup=${entry.html} raw=${raw ? entry.text : null} />`}
      ${entry.files.map((file) => html`<${File} id=${entry.id} file=${file} />`)}
      ${entry.why && !isExplained && html`<p class="note">${entry.why}</p>`}
      <div class="actions"><${Actions} row=${entry} /></div>
    </article>`;
}

function File({ id, file: { name, size, is_here: isHere } }) {
  const label = `📎 ${name} (${Math.ceil(size / 1024).toLocaleString("en")} KiB)`;
  if (!isHere) return html`<span class="chip">${label}, not on this device</span>`;
  return html`<a class="chip" download href="/page/file/${id}/${encodeURIComponent(name)}">${label}</a>`;
}
