// Topics, their subscriptions, and mutes.

import { address } from "../address.js";
import { FROM_AFAR_MS, useAction, useCall } from "../api.js";
import { Act, Heading, Item, joined, List, Loaded, relative, Section } from "../parts.js";
import { html } from "../vendor/preact.js";

const MUTES = [[7200, "2 hours"], [28_800, "8 hours"], [86_400, "a day"], [604_800, "a week"]];

export function Topics({ about }) {
  const pace = { restMs: about.notify_home ? FROM_AFAR_MS : 0 };
  const topics = useCall("notify.topic_list", {}, pace);
  const subscriptions = useCall("notify.channel_subscriptions_list", {}, pace);
  const reload = () => [topics, subscriptions].forEach((each) => each.reload());
  const all = subscriptions.data?.subscriptions ?? [];
  const keysOf = (rows) => [...new Set(rows.map((each) => each.channel_key))];
  return html`
    <${Heading} title="Topics" />
    ${about.notify_home && html`<p class="muted lead">These are kept on ${about.notify_home}, whose page shows the web: channels.</p>`}
    <div class="columns">
      <${Section} title="Subscribed">
        <${Loaded} from=${{ data: subscriptions.data && topics.data, error: topics.error ?? subscriptions.error }}>${(data) => html`
          ${!data.topics.length && html`<p class="empty">No topics yet. A subscription creates one.</p>`}
          <div class="tiles narrow">
            ${data.topics.map((topic) => html`
              <${Topic} key=${topic.name} topic=${topic} keys=${keysOf(all.filter((each) => each.topic === topic.name))} reload=${reload} />`)}
          </div>`}
        <//>
      <//>
      <div><${Subscribe} reload=${reload} /><${Mutes} /></div>
    </div>
    <datalist id="topic-names">${about.topics.map((name) => html`<option value=${name} />`)}</datalist>
    <datalist id="channel-keys">${keysOf(all).map((key) => html`<option value=${key} />`)}</datalist>`;
}

function Topic({ topic: { name, description }, keys, reload }) {
  const [act] = useAction();

  async function remove(key) {
    // The list on the screen may be minutes old.
    const now = await act("notify.channel_subscriptions_list", { topic: name });
    const isLast = now?.subscriptions.every((each) => each.channel_key === key);
    if (now && (!isLast || confirm(`This is the last subscriber, so “${name}” and its description go too.`))) {
      await act("notify.channel_unsubscribe", { topic: name, channel_key: key }, { done: "Unsubscribed." });
    }
    reload();
  }

  return html`
    <article class="card topic" tabindex="-1" data-row>
      <h3><a href=${address("timeline", { topic: name })} data-opens>${name}</a></h3>
      <p class="muted">${description || "No description, so only its name attracts mail."}</p>
      <ul>
        ${keys.map((key) => html`
          <li key=${key} class="chip">${key}<button class="plain" aria-label="Unsubscribe ${key} from ${name}" onClick=${() => remove(key)}>×</button></li>`)}
      </ul>
    </article>`;
}

/** A form whose fields are an operation's. */
function Form({ name, label, done, then, children }) {
  const [act, busy] = useAction();

  async function submit(event) {
    event.preventDefault();
    if (!(await act(name, Object.fromEntries(new FormData(event.target)), { done }))) return;
    event.target.reset();
    then?.();
  }

  return html`<form class="card fields" onSubmit=${submit}>${children}<button class="primary" aria-disabled=${busy}>${label}</button></form>`;
}

function Subscribe({ reload }) {
  return html`
    <${Section} title="Subscribe">
      <${Form} name="notify.channel_subscribe" label="Subscribe" done="Subscribed." then=${reload}>
        <label>Topic <input name="topic" list="topic-names" maxlength="200" required /></label>
        <label>Channel <input name="channel_key" list="channel-keys" maxlength="200" placeholder="web:desk" required /></label>
        <label>What belongs in it, if it is new <input name="description" maxlength="2000" /></label>
      <//>
    <//>`;
}

function Mutes() {
  const mutes = useCall("notify.mutes");
  return html`
    <${Section} title="Mutes">
      <${Loaded} from=${mutes}>${(data) => data.mutes.length > 0 && html`
        <${List}>${data.mutes.map(({ name, until, held }) => html`
          <${Item} key=${name} title=${name} detail=${joined(`ends ${relative(until)}`, `${held} held`)}>
            <${Act} name="notify.unmute" fields=${{ name }} done="Unmuted.">Unmute<//>
          <//>`)}
        <//>`}
      <//>
      <${Form} name="notify.mute" label="Mute" done="Muted. It is still logged.">
        <label>Topic or source <input name="name" list="topic-names" maxlength="200" required /></label>
        <label>For <select name="seconds">${MUTES.map(([seconds, words]) => html`<option value=${seconds}>${words}</option>`)}</select></label>
      <//>
    <//>`;
}
