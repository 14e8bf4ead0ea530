// Open questions and approvals.

import { useAction } from "../api.js";
import { Section, Time } from "../parts.js";
import { html, useEffect, useState } from "../vendor/preact.js";

// When a question closes, the next slides under the pointer, and a double click must not answer it.
const SETTLING_MS = 700;

export function Questions({ questions }) {
  const order = questions.map(({ id }) => id).join();
  const [settled, setSettled] = useState();
  useEffect(() => {
    const timer = setTimeout(setSettled, SETTLING_MS, order);
    return () => clearTimeout(timer);
  }, [order]);
  return questions.length > 0 && html`
    <${Section} title="Questions">
      ${questions.map((each) => html`<${Question} key=${each.id} question=${each} isReady=${settled === order} />`)}
    <//>`;
}

function Question({ question: { id, asker, text, detail, choices, is_approval: isApproval, asked_at: at, deadline }, isReady }) {
  const [act, busy] = useAction();
  const answer = (fields) => isReady && act("questions.answer", { id, ...fields }, { done: "Answered." });
  const label = isApproval ? "Deny, and say why" : choices.length ? "Or answer in words" : "Your answer";

  function submit(event) {
    event.preventDefault();
    answer({ text: event.target.words.value, beside_buttons: true });
  }

  return html`
    <article class="card question" tabindex="-1" data-row>
      <p class="muted"><b>${asker}</b> asks · <${Time} at=${at} /> · closes <${Time} at=${deadline} /></p>
      <p class="asked">${text}</p>
      ${detail != null && html`<pre class="raw">${detail}</pre>`}
      <form onSubmit=${submit}>
        ${choices.map((choice) => html`
          <button type="button" class="choice" aria-disabled=${busy || !isReady} onClick=${() => answer({ text: choice })}>${choice}</button>`)}
        <div class="in-words">
          <input name="words" required autocomplete="off" placeholder=${label} aria-label=${label} />
          <button aria-disabled=${busy || !isReady}>Send</button>
        </div>
      </form>
    </article>`;
}
