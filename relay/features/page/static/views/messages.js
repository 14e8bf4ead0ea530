// Every message, newest first, a page at a time.

import { address, refine } from "../address.js";
import { useCall } from "../api.js";
import { t } from "../language.js";
import { Choice, Heading, howMany, List, Loaded, Opener, Search, Section } from "../parts.js";
import { html } from "../vendor/preact.js";
import { Composer } from "./composer.js";
import { MessageItem } from "./orders.js";

const SHOWN = [["", t("All")], ["commands", t("Orders")], ["open", t("Open")], ["failed", t("Failed")]];

export function Messages({ values: { show, search, to, before, order }, status }) {
  const page = useCall("page.messages", { show, search, to, before });
  const agents = useCall("agents.list").data?.agents ?? [];
  const link = (changes) => address("messages", { show, search, to, ...changes });
  const items = (rows) => rows.map((row) => html`<${MessageItem} key=${row.id} row=${row} />`);
  return html`
    <${Heading} title=${t("Messages")}>
      <search class="filters">
        <${Search} value=${search} />
        <${Choice} label=${t("Show")} name="show" value=${show} choices=${SHOWN} />
        <${Choice} label=${t("Recipient")} name="to" value=${to} choices=${[["", t("Anyone")], ...agents.map((each) => [each.address, each.address])]} />
        <${Opener} open=${order} set=${(open) => refine({ order: open ? "new" : "" })}>${t("New order")}<//>
      </search>
    <//>
    ${order && html`<${Composer} agents=${agents} status=${status.data} to=${order.includes("/") ? order : ""} focused />`}
    <${Loaded} from=${page}>${({ rows, rest, elsewhere }) => html`
      ${elsewhere.length > 0 && html`<${Section} title=${t("On other devices")}><${List}>${items(elsewhere)}<//><//>`}
      ${(rows.length > 0 || !elsewhere.length) && html`
        <${List} empty=${show || search || to ? t("Nothing matches.") : t("No messages yet.")}>${items(rows)}<//>`}
      <p class="paging">
        ${before && html`<a href=${link({})}>${t("Newest")}</a>`}
        ${rest > 0 && html`<a href=${link({ before: rows.at(-1).id })}>${t("Older ({count} more)", { count: howMany(rest) })}</a>`}
      </p>`}
    <//>`;
}
