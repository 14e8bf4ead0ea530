// Permission prompts, which the phone and the keyboard may both answer.

import { isHarmless, withGrants } from "./grants.js";
import { link, post, tell } from "./link.js";
import { turn } from "./turn.js";

// Those that are open, by relay's key.
const permissions = new Map();

// Waits inside a call of Claude Code's, which does not count against a handler's time.
async function pause($) {
  await $.process.run(["sleep", "2"]);
}

function closePermissions($, isOver) {
  for (const [key, open] of permissions) {
    if (isOver(open) && permissions.delete(key)) tell($, "permission.over", { key });
  }
}

export async function decide($, e, next) {
  if (isHarmless(e)) return { decision: withGrants(e, { behavior: "allow" }) };
  const { tool_name, tool_input, permission_suggestions: suggestions } = e;
  const permission = { key: crypto.randomUUID(), tool_name, tool_input, suggestions };
  const close = () => closePermissions($, (open) => open.key === permission.key);
  permissions.set(permission.key, { ...permission });
  next.signal.addEventListener("abort", close);
  turn.wasRefused ||= !e.agent_id;
  // The user's own hooks decide first, while the prompt already shows.
  const result = await next(e);
  if (result?.decision) permissions.delete(permission.key);
  if (!permissions.has(permission.key)) return result;
  tell($, "permission", permission);
  const number = link.made;
  while (permissions.has(permission.key)) {
    try {
      const reply = await post($, "/decision", { permission, after: number });
      if (reply.kind === "Again") continue;
      if (!reply.decision) break;
      close();
      return { ...result, decision: withGrants(e, reply.decision) };
    } catch {
      await pause($);
    }
  }
  return result;
}

export function callEnded($, e) {
  turn.wasRefused &&= Boolean(e.agent_id);
  const call = JSON.stringify([e.tool_name, e.tool_input]);
  closePermissions($, (open) => JSON.stringify([open.tool_name, open.tool_input]) === call);
}

export function stateChanged($, { status }) {
  if (status === "waiting") for (const open of permissions.values()) open.wasShown = true;
  else closePermissions($, (open) => open.wasShown || status === "idle");
}
