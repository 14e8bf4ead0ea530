// Each device with its agents.

import { address } from "../address.js";
import { useCall } from "../api.js";
import { Act, Heading, Item, joined, List, Loaded, relative, Section } from "../parts.js";
import { html } from "../vendor/preact.js";
import { devices } from "./overview.js";

const TONES = { idle: "good", working: "busy", blocked: "warn" };

export function Agents({ status }) {
  const agents = useCall("agents.list");
  const pause = status.data && !status.data.paused && html`<${Act} name="messages.pause">Pause all<//>`;
  return html`
    <${Heading} title="Agents">${pause}<//>
    <${Loaded} from=${{ data: status.data && agents.data, error: agents.error ?? status.error }}>${(data) =>
      devices(status.data).map((device) => html`
        <${Section} key=${device.name} title=${device.title} aside=${html`<span class="state ${device.tone}">${device.detail}</span>`}>
          <${List} empty="No agent has joined. Run “relay agent install” there, and start one.">
            ${data.agents
              .filter((agent) => agent.address.startsWith(`${device.name}/`))
              .map((agent) => html`<${AgentItem} key=${agent.address} agent=${agent} status=${status.data} />`)}
          <//>
        <//>`)}
    <//>`;
}

export function AgentItem({ agent, status, brief }) {
  const { address: to, activity, engine, folder, since, message_id: order } = agent;
  const peer = status?.peers.find(({ name }) => to.startsWith(`${name}/`));
  // What a device last said before it slept is not what its agent is doing now.
  const isUnknown = peer && !peer.awake;
  const doing = isUnknown ? `${activity} when ${peer.name} was last heard, ${relative(peer.last_seen)}` : activity;
  const href = order ? address("message", { id: order }) : address("messages", { to });
  return html`
    <${Item} tone=${isUnknown ? "idle" : TONES[activity]} title=${to} href=${href} at=${since}
      detail=${joined(doing, engine, !brief && folder)}>
      ${!brief && html`
        <a class="button" href=${address("messages", { to, order: to })}>Order</a>
        ${order && html`<${Act} name="messages.stop" fields=${{ id: order }} done="Asked to stop.">Stop<//>`}
        ${activity === "gone" && agent.can_start && html`
          <${Act} name="agents.start" fields=${{ address: to }} done="${to} has started.">Start<//>`}
        ${activity !== "gone" && engine !== "hook" && html`
          <${Act} name="agents.quit" fields=${{ address: to }} ask="Quit ${to}? Its open orders will stall." done="${to} has quit.">Quit<//>`}`}
    <//>`;
}
