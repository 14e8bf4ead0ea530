// Each device with its agents and their open orders, and starting one.

import { address } from "../address.js";
import { ONCE_MS, useCall } from "../api.js";
import { clock, percent, t } from "../language.js";
import { Act, Form, Heading, Item, joined, List, Loaded, Opener, Section, Select } from "../parts.js";
import { useHeard } from "../peers.js";
import { html, useState } from "../vendor/preact.js";
import { ACTIVITIES, linkTo, MessageItem } from "./orders.js";
import { devices } from "./overview.js";

export const NO_AGENTS = t("No agent has joined. Run “relay agent install” on a device, and start one.");
const PHASES = { ...ACTIVITIES, idle: [t("idle"), "good"], gone: [t("not running"), "idle"] };
const HIGH_PERCENT = 80;

export function Agents({ status, needs: { orders } }) {
  const agents = useCall("agents.list");
  const pause = status.data && !status.data.paused && html`<${Act} name="messages.pause">${t("Pause all")}<//>`;
  return html`
    <${Heading} title=${t("Agents")}>${pause}<//>
    <${Loaded} from=${{ data: status.data && agents.data, error: agents.error ?? status.error }}>${(data) =>
      devices(status.data).map((device) => html`<${Device} key=${device.name} device=${device} agents=${data.agents} orders=${orders} />`)}
    <//>`;
}

function Device({ device: { name, title, tone, detail }, agents, orders }) {
  const [isStarting, setStarting] = useState(false);
  const { isAway } = useHeard(name);
  const isOurs = (each) => each.split("/")[0] === name;
  const own = agents.filter((agent) => isOurs(agent.address));
  const rows = (wanted) => orders.filter(({ worker }) => wanted(worker)).map((row) => html`<${MessageItem} key=${row.id} row=${row} />`);
  const others = rows((worker) => isOurs(worker) && !own.some((agent) => agent.address === worker));
  const aside = html`
    <span class="state ${tone}">${detail}</span>
    ${!isAway && html`<${Opener} class="plain" open=${isStarting} set=${setStarting}>${t("Start an agent")}<//>`}`;
  return html`
    <${Section} title=${title} aside=${aside}>
      ${isStarting && html`<${Starter} device=${name} then=${() => setStarting(false)} />`}
      ${own.map((agent) => html`
        <ul key=${agent.address} class="list agent"><${AgentItem} agent=${agent} orders=${orders} />${rows((worker) => worker === agent.address)}</ul>`)}
      ${(others.length > 0 || !own.length) && html`<${List} empty=${NO_AGENTS}>${others}<//>`}
    <//>`;
}

export function AgentItem({ agent, orders, brief }) {
  const { address: to, engine, folder, since, problem, usage } = agent;
  const { isAway, age } = useHeard(to);
  const own = orders.filter(({ worker }) => worker === to);
  const stuck = own.find(({ activity }) => activity === "stalled" || activity === "limited");
  const order = stuck ?? own.find(({ activity }) => activity);
  // An agent that has stopped short of its order is idle only in its program's eyes.
  const [words, tone] = PHASES[agent.activity === "idle" && order ? order.activity : agent.activity] ?? [agent.activity, "idle"];
  const isTroubled = stuck || problem;
  const also = stuck?.activity === "stalled" && agent.activity !== "idle" && t("an order has stalled");
  const resumes = agent.resumes_at && t("until {time}", { time: clock(agent.resumes_at) });
  return html`
    <${Item} tone=${isTroubled ? "warn" : isAway ? "idle" : tone} title=${to} href=${order ? linkTo(order) : address("messages", { to })} at=${since}
      detail=${joined(words, resumes, also, !brief && engine, !brief && usage.model, !brief && folder, (isAway || !brief) && age)} note=${problem}
      below=${!brief && html`<${Usage} usage=${usage} />`}>
      ${!brief && html`
        <a class="button" href=${address("messages", { to, order: to })}>${t("Order")}</a>
        ${agent.activity === "gone" && html`<${StartButton} agent=${agent} />`}
        ${agent.activity !== "gone" && engine !== "hook" && !isAway && html`
          <${Act} name="agents.quit" fields=${{ address: to }} ask=${t("Quit {agent}? Its open orders will stall.", { agent: to })}
            done=${t("{agent} has quit.", { agent: to })}>${t("Quit")}<//>`}`}
    <//>`;
}

function Usage({ usage: { windows, context } }) {
  const meter = (label, value, resets) => html`
    <span><meter max="100" high=${HIGH_PERCENT} optimum="0" value=${value} aria-label=${label} /> ${joined(`${label} ${percent(value)}`, resets)}</span>`;
  return html`
    <small class="usage">
      ${windows.map(({ name, percent: used, resets_at: at }) => meter(name, used, at && t("resets at {time}", { time: clock(at) })))}
      ${context != null && meter(t("conversation"), context)}
    </small>`;
}

const started = ({ address: agent }) => t("{agent} is running.", { agent });

export function StartButton({ agent, resume = false }) {
  const { isAway } = useHeard(agent.address);
  return agent.can_start && !isAway && html`<${Act} name="agents.start" fields=${{ address: agent.address, resume }} done=${started}>${t("Start")}<//>`;
}

function Starter({ device, then }) {
  const found = useCall("agents.projects", { device }, { restMs: ONCE_MS });
  const fields = ({ project, program, worktree, resume }) => ({ address: `${device}/${project}`, program: program || null, worktree: worktree || null, resume: Boolean(resume) });
  return html`
    <${Loaded} from=${found}>${({ projects, programs }) => !projects.length
      ? html`<p class="empty">${t("{device} has no projects. Name their folders in its setting “projects”.", { device })}</p>`
      : html`
        <${Form} class="card fields across" id="start ${device}" name="agents.start" start=${{ project: projects[0].name }} fields=${fields}
          buttons=${[t("Start")]} done=${started} then=${then}>${(bind) => html`
          <label>${t("Project")} <${Select} ...${bind("project")} choices=${projects.map(({ name }) => [name, name])} /></label>
          <label>${t("Program")} <${Select} ...${bind("program")} choices=${[["", t("The last one used")], ...Object.entries(programs)]} /></label>
          <label>${t("Conversation")} <${Select} ...${bind("resume")} choices=${[["", t("A new one")], ["yes", t("The last one")]]} /></label>
          <label>${t("Worktree, if it is to have one")} <input ...${bind("worktree")} maxlength="40" autocomplete="off" /></label>`}
        <//>`}
    <//>`;
}
