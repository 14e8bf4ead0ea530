// What waits for the owner, above the work that is under way.

import { address } from "../address.js";
import { FROM_AFAR_MS, useCall } from "../api.js";
import { Act, Heading, howMany, List, Loaded, Section } from "../parts.js";
import { html } from "../vendor/preact.js";
import { AgentItem } from "./agents.js";
import { Composer } from "./composer.js";
import { MessageItem } from "./messages.js";
import { CheckItem } from "./overview.js";
import { Questions } from "./questions.js";

const total = (part) => (part ? part.rows.length + part.rest : 0);

/** The menu and the tab's title count these, whichever view is open. */
export function useNeeds() {
  const work = useCall("page.needs", {}, { urgent: true });
  const questions = useCall("questions.list", {}, { urgent: true });
  const near = useCall("checks.list", {}, { urgent: true });
  const far = useCall("checks.list", { everywhere: true }, { urgent: true, restMs: FROM_AFAR_MS });
  const own = near.data?.checks ?? [];
  const others = far.data?.checks.filter((check) => !own.some(({ name }) => name === check.name)) ?? [];
  const checks = { ...near, data: near.data && { checks: [...own, ...others], warnings: far.data?.warnings ?? [] } };
  const down = [...own, ...others].filter(({ state }) => state === "down");
  const open = questions.data?.questions.length ?? 0;
  return { work, questions, checks, down, count: open + down.length + total(work.data?.stalled) + total(work.data?.failed) };
}

export function Needs({ needs: { work, questions, checks, down, count }, status }) {
  const agents = useCall("agents.list");
  const isClear = [work, questions, checks].every(({ data, error }) => data && !error) && !count;
  const dismissAll = html`<${Act} class="plain" name="page.dismiss">Dismiss all<//>`;
  return html`
    <${Heading} title="Needs you" />
    <div class="columns">
      <div>
        ${isClear && html`<p class="empty clear">Nothing needs you.</p>`}
        <${Loaded} from=${questions}>${(data) => html`<${Questions} questions=${data.questions} />`}<//>
        <${Loaded} from=${checks}>${({ warnings }) => html`
          ${down.length > 0 && html`
            <${Section} title="Down"><${List}>${down.map((check) => html`<${CheckItem} key=${check.name} check=${check} />`)}<//><//>`}
          ${warnings.map((text) => html`<p class="trouble">${text}</p>`)}`}
        <//>
        <${Loaded} from=${work}>${({ stalled, failed, under_way: going }) => html`
          ${total(stalled) > 0 && html`<${Orders} title="Stalled" part=${stalled} show="open" />`}
          ${total(failed) > 0 && html`<${Orders} title="Failed" part=${failed} show="failed" aside=${dismissAll} dismissable />`}
          <${Orders} title="Under way" part=${going} show="open" />`}
        <//>
      </div>
      <div>
        <${Section} title="New order"><${Composer} agents=${agents.data?.agents} status=${status.data} /><//>
        <${Section} title="Agents">
          <${Loaded} from=${agents}>${(data) => html`
            <${List} empty="None has joined. Run “relay agent install” on a device.">
              ${data.agents.map((agent) => html`<${AgentItem} key=${agent.address} agent=${agent} status=${status.data} brief />`)}
            <//>`}
          <//>
        <//>
      </div>
    </div>`;
}

function Orders({ title, part: { rows, rest }, show, aside, dismissable }) {
  return html`
    <${Section} title=${title} aside=${aside}>
      <${List} empty="No command is open.">
        ${rows.map((row) => html`
          <${MessageItem} key=${row.id} row=${row}>
            ${dismissable && html`<${Act} name="page.dismiss" fields=${{ id: row.id }}>Dismiss<//>`}
          <//>`)}
      <//>
      ${rest > 0 && html`<a class="rest" href=${address("messages", { show })}>and ${howMany(rest)} more</a>`}
    <//>`;
}
