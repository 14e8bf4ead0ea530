// Topics, their subscriptions, and mutes.

import { address } from "../address.js";
import { call, FROM_AFAR_MS, notify, useAction, useCall } from "../api.js";
import { clock, duration, relative, t } from "../language.js";
import { Act, Form, Heading, Item, joined, List, Loaded, Section, Select } from "../parts.js";
import { html } from "../vendor/preact.js";

const MUTES = [["7200", duration(2, "hour")], ["28800", duration(8, "hour")], ["86400", duration(1, "day")], ["604800", duration(1, "week")]];

export function Topics({ about }) {
  const pace = { restMs: about.notify_home ? FROM_AFAR_MS : 0 };
  const topics = useCall("notify.topic_list", {}, pace);
  const subscriptions = useCall("notify.channel_subscriptions_list", {}, pace);
  const reload = () => [topics, subscriptions].forEach((each) => each.reload());
  const all = subscriptions.data?.subscriptions ?? [];
  const keysOf = (rows) => [...new Set(rows.map((each) => each.channel_key))];
  return html`
    <${Heading} title=${t("Topics")} />
    ${about.notify_home && html`<p class="muted lead">${t("These are kept on {device}, whose page shows the web: channels.", { device: about.notify_home })}</p>`}
    <div class="columns">
      <${Section} title=${t("Subscribed")}>
        <${Loaded} from=${{ data: subscriptions.data && topics.data, error: topics.error ?? subscriptions.error }}>${(data) => html`
          ${!data.topics.length && html`<p class="empty">${t("No topics yet. A subscription creates one.")}</p>`}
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
    const now = await call("notify.channel_subscriptions_list", { topic: name }).catch((error) => notify(error.message, "bad"));
    const isLast = now?.subscriptions.every((each) => each.channel_key === key);
    if (now && (!isLast || confirm(t("This is the last subscriber, so “{topic}” and its description go too.", { topic: name })))) {
      await act("notify.channel_unsubscribe", { topic: name, channel_key: key }, { done: t("Unsubscribed.") });
    }
    reload();
  }

  return html`
    <article class="card topic" tabindex="-1" data-row=${name}>
      <h3><a href=${address("timeline", { topic: name })} data-opens>${name}</a></h3>
      <p class="muted">${description || t("No description, so only its name attracts mail.")}</p>
      <ul>
        ${keys.map((key) => html`
          <li key=${key} class="chip">${key}<button class="plain" data-acts="${name} ${key}"
            aria-label=${t("Unsubscribe {channel} from {topic}", { channel: key, topic: name })} onClick=${() => remove(key)}>×</button></li>`)}
      </ul>
    </article>`;
}

function Subscribe({ reload }) {
  return html`
    <${Section} title=${t("Subscribe")}>
      <${Form} class="card fields" name="notify.channel_subscribe" buttons=${[t("Subscribe")]} done=${t("Subscribed.")} then=${reload}>${(bind) => html`
        <label>${t("Topic")} <input ...${bind("topic")} list="topic-names" maxlength="200" required /></label>
        <label>${t("Channel")} <input ...${bind("channel_key")} list="channel-keys" maxlength="200" placeholder="web:desk" required /></label>
        <label>${t("What belongs in it, if it is new")} <input ...${bind("description")} maxlength="2000" /></label>`}
      <//>
    <//>`;
}

export const mutedUntil = ({ name, until }) => t("{name} is muted until {time}. It is still logged.", { name, time: clock(until) });

function Mutes() {
  const mutes = useCall("notify.mutes");
  return html`
    <${Section} title=${t("Mutes")}>
      <${Loaded} from=${mutes}>${(data) => data.mutes.length > 0 && html`
        <${List}>${data.mutes.map(({ name, until, held }) => html`
          <${Item} key=${name} title=${name} detail=${joined(t("ends {when}", { when: relative(until) }), t("{count} held", { count: held }))}>
            <${Act} name="notify.unmute" fields=${{ name }} done=${t("Unmuted.")}>${t("Unmute")}<//>
          <//>`)}
        <//>`}
      <//>
      <${Form} class="card fields" name="notify.mute" start=${{ seconds: MUTES[0][0] }} buttons=${[t("Mute")]} done=${mutedUntil}>${(bind) => html`
        <label>${t("Topic or source")} <input ...${bind("name")} list="topic-names" maxlength="200" required /></label>
        <label>${t("For how long")} <${Select} ...${bind("seconds")} choices=${MUTES} /></label>`}
      <//>
    <//>`;
}
