// What waits for the owner on any device, above the work that is under way.

import { address } from "../address.js";
import { useCall } from "../api.js";
import { t } from "../language.js";
import { Act, Heading, howMany, List, Loaded, Section } from "../parts.js";
import { html } from "../vendor/preact.js";
import { AgentItem, NO_AGENTS } from "./agents.js";
import { Composer } from "./composer.js";
import { MessageItem } from "./orders.js";
import { CheckItem } from "./overview.js";
import { Question } from "./questions.js";

const LISTED = 10;
const total = (part) => (part ? part.rows.length + part.rest : 0);

/** The menu and the tab's title count these, whichever view is open. */
export function useNeeds() {
  const work = useCall("page.needs", {}, { urgent: true });
  const questions = useCall("questions.list", {}, { urgent: true });
  const checks = useCall("page.overview", { only_checks: true }, { urgent: true });
  const down = (checks.data?.devices ?? []).flatMap((each) => each.checks).filter(({ state }) => state === "down");
  const { questions: asking, stuck, failed, under_way: going } = work.data ?? {};
  const count = (questions.data?.questions.length ?? 0) + down.length + total(asking) + total(stuck) + total(failed);
  return { work, questions, checks, down, count, orders: [asking, stuck, going].flatMap((part) => part?.rows ?? []) };
}

export function Needs({ needs: { work, questions, checks, down, count, orders }, status }) {
  const agents = useCall("agents.list");
  const isClear = [work, questions, checks].every(({ data, error }) => data && !error) && !count;
  const dismissAll = html`<${Act} class="plain" name="page.dismiss_all" done=${t("Dismissed.")}>${t("Dismiss all")}<//>`;
  return html`
    <${Heading} title=${t("Needs you")}><a class="button narrow-only" href=${address("messages", { order: "new" })}>${t("New order")}</a><//>
    <div class="columns">
      <div>
        ${isClear && html`<p class="empty clear">${t("Nothing needs you.")}</p>`}
        <${Loaded} from=${questions}>${(data) => data.questions.length > 0 && html`
          <${Section} title=${t("Questions")}>${data.questions.map((each) => html`<${Question} key=${each.id} question=${each} />`)}<//>`}
        <//>
        <${Loaded} from=${checks}>${() => down.length > 0 && html`
          <${Section} title=${t("Down")}><${List}>${down.map((check) => html`<${CheckItem} key="${check.watcher} ${check.name}" check=${check} />`)}<//><//>`}
        <//>
        <${Loaded} from=${work}>${({ questions: asking, stuck, failed, under_way: going }) => html`
          ${total(asking) > 0 && html`<${Orders} title=${t("Asked by workers")} part=${asking} show="open" />`}
          ${total(stuck) > 0 && html`<${Orders} title=${t("Stuck")} part=${stuck} show="open" />`}
          ${total(failed) > 0 && html`<${Orders} title=${t("Failed")} part=${failed} show="failed" aside=${dismissAll} />`}
          <${Orders} title=${t("Under way")} part=${going} show="open" />`}
        <//>
      </div>
      <div>
        <div class="wide-only"><${Section} title=${t("New order")}><${Composer} agents=${agents.data?.agents} status=${status.data} /><//></div>
        <${Section} title=${t("Agents")}>
          <${Loaded} from=${agents}>${(data) => html`
            <${List} empty=${NO_AGENTS}>${data.agents.map((agent) => html`<${AgentItem} key=${agent.address} agent=${agent} orders=${orders} brief />`)}<//>`}
          <//>
        <//>
      </div>
    </div>`;
}

function Orders({ title, part, show, aside }) {
  const more = total(part) - Math.min(LISTED, part.rows.length);
  return html`
    <${Section} title=${title} aside=${aside}>
      <${List} empty=${t("No other order is open.")}>${part.rows.slice(0, LISTED).map((row) => html`<${MessageItem} key=${row.id} row=${row} />`)}<//>
      ${more > 0 && html`<a class="rest" href=${address("messages", { show })}>${t("and {count} more", { count: howMany(more) })}</a>`}
    <//>`;
}
