// Joining, and then doing what the daemon asks, one request at a time.

import { isRunning, run } from "./commands.js";
import { refuseReset } from "./limits.js";
import { RETRY_MS, flush, leave, link, post, tell } from "./link.js";
import { tellUsage } from "./models.js";
import { add, submit, takeBack } from "./prompts.js";
import { endWork, turn } from "./turn.js";

// The last prompt or command that was given, and each addition since. The daemon offers again
// what is not among them.
let offers = [];
let hasLeft = false;

export async function hello($) {
  const own = await $.process.hookEnv();
  link.pid = Number(own.CLAUDE_PID);
  const { state } = await $.session.info();
  tell($, "hello", {
    session_id: await $.session.id(),
    cwd: await $.session.cwd(),
    variables: { ...own, RELAY_AGENT: (await $.env.get("RELAY_AGENT")) ?? "" },
    turn: turn.id,
    is_idle: turn.id === undefined && (state?.status ?? "idle") === "idle",
  });
  tellUsage($).catch(() => {});
}

export async function goodbye($, reason) {
  hasLeft = true;
  tell($, "session.end", { reason });
  await leave($);
}

export async function serve($) {
  while (!hasLeft) {
    try {
      await flush();
      const request = await post($, "/next", { accepted: link.accepted, offers });
      if (!hasLeft) await obey($, request);
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
}

async function obey($, request) {
  if (request.offer) offers = [...(request.kind === "Add" ? offers : []), request.offer];
  switch (request.kind) {
    case "Prompt":
      refuseReset();
      return submit($, request);
    case "Add":
      return void add($, request);
    case "Command":
      return void run($, request);
    case "Interrupt":
      await $.turn.abort({ turnId: request.turn });
      return $.clock.sleep(100);
    case "Halt":
      return halt($, request);
    case "Hello":
      return hello($);
    case "Again":
      return;
    default:
      return $.clock.sleep(RETRY_MS);
  }
}

async function halt($, { message_id, background, was_limited, note }) {
  if (isRunning(message_id) || !takeBack(message_id)) return $.clock.sleep(300);
  if (was_limited) refuseReset();
  for (const work of background) await endWork($, work);
  // Claude Code has told the model that an interrupted command is still running.
  const content = [{ type: "text", text: note }];
  if (note) $.session.append({ message: { type: "user", content } }).catch(() => {});
  tell($, "halted", { message_id, background });
}
