// An open question or approval.

import { relative, t, translated } from "../language.js";
import { Act, Form, Time } from "../parts.js";
import { html } from "../vendor/preact.js";

export function Question({ question: { id, asker, text, detail, choices, is_approval: isApproval, asked_at: at, deadline } }) {
  const label = isApproval ? t("Deny, and say why") : choices.length ? t("Or answer in words") : t("Your answer");
  const areRelays = isApproval || choices.join() === "Yes,No";
  const done = t("Answered.");
  return html`
    <article class="card question" tabindex="-1" data-row=${id}>
      <p class="muted"><b>${t("{agent} asks", { agent: asker })}</b> · <${Time} at=${at} /> · ${t("closes {when}", { when: relative(deadline) })}</p>
      <p class="asked">${text}</p>
      ${detail != null && html`<pre class="raw">${detail}</pre>`}
      <div class="answers">
        ${choices.map((choice) => html`
          <${Act} key=${choice} class="choice" name="questions.answer" fields=${{ id, text: choice }} done=${done}>${areRelays ? translated(choice) : choice}<//>`)}
        <${Form} class="in-words" id="answer ${id}" name="questions.answer" fields=${(draft) => ({ id, ...draft, beside_buttons: true })} buttons=${[t("Send")]} done=${done}>
          ${(bind) => html`<input ...${bind("text")} required autocomplete="off" placeholder=${label} aria-label=${label} />`}
        <//>
      </div>
    </article>`;
}
