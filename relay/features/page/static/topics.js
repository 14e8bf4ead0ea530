// Topics and their subscriptions.

import { $, address, call, make, trouble } from "./common.js";

/** Load the topics and show them. `onChange` runs after each change that is made here. */
export async function showTopics(onChange) {
  async function change(path, fields, done) {
    try {
      const { warning } = await call(path, fields);
      $("#outcome").value = warning ?? done;
      if (path.endsWith("/subscribe")) $("#subscribe").reset();
      await Promise.all([showTopics(onChange), onChange()]);
    } catch (error) {
      $("#outcome").value = error.message;
    }
  }

  function card({ name, description }, keys) {
    const chips = keys.map((key) => {
      const remove = make("button", { className: "plain", ariaLabel: `Unsubscribe ${key} from ${name}` }, "×");
      remove.onclick = () => {
        if (keys.length > 1 || confirm(`This is the last subscriber, so “${name}” and its description go too.`)) {
          change("/page/unsubscribe", { topic: name, channel_key: key }, "Unsubscribed.");
        }
      };
      return make("li", { className: "chip" }, key, remove);
    });
    return make(
      "div",
      { className: "card" },
      make("h2", {}, make("a", { href: address("timeline", { topic: name }) }, name)),
      make("p", { className: "muted" }, description || "No description, so only its name attracts mail."),
      make("ul", {}, ...chips),
    );
  }

  $("#subscribe").onsubmit = (event) => {
    event.preventDefault();
    change("/page/subscribe", Object.fromEntries(new FormData(event.target)), "Subscribed.");
  };

  try {
    const { topics, subscriptions } = await call("/page/topics");
    const keysOf = (rows) => [...new Set(rows.map((each) => each.channel_key))];
    const cards = topics.map((topic) => card(topic, keysOf(subscriptions.filter((each) => each.topic === topic.name))));
    const none = make("p", { className: "empty" }, "No topics yet. A subscription creates one.");
    $("#topic-list").replaceChildren(...(cards.length ? cards : [none]));
    $("#topic-names").replaceChildren(...topics.map(({ name }) => new Option(name)));
    $("#channel-keys").replaceChildren(...keysOf(subscriptions).map((key) => new Option(key)));
  } catch (error) {
    trouble(error);
  }
}
