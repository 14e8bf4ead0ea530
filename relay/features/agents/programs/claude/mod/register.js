// relay's mod for Claude Code. `relay agent install` writes this folder, and replaces any change.
//
// It tells relay's daemon what happens in the conversation, and does what the daemon asks. While
// the daemon is away it keeps its events, and Claude Code works as it would without it. This file
// has every hook. Claude Code lets `$` go only to a function that is declared and imported by name.

import { endSkill, followSkill, isOfCommand, menuOpened } from "./commands.js";
import { checked, endGrants, modeChanged } from "./grants.js";
import { forgetWait, isUnaskedMenu, limitIn } from "./limits.js";
import { readNotice, readNotification, resetIn } from "./limits.js";
import { link, tell } from "./link.js";
import { setModel, tellUsage, withModel } from "./models.js";
import { callEnded, decide, stateChanged } from "./permissions.js";
import { forgetTodos, readResponse, readTodos } from "./progress.js";
import { claimTurn, declineAdditions, obstacle, releaseAdditions } from "./prompts.js";
import { goodbye, hello, serve } from "./requests.js";
import { isOfHaltedWork, listWork, noteWork, turn, turnBegan, turnEnded } from "./turn.js";

export function register(on) {
  // The conversation

  on("session.start", async ($, e, next) => {
    const started = await next(e);
    if (e.isInteractive) {
      await hello($);
      void serve($);
    }
    return started;
  });

  on("classic.SessionStart", async ($, e, next) => {
    if (link.pid && !e.agent_id && e.source !== "startup" && e.source !== "compact") {
      setModel($, undefined);
      forgetTodos();
      endGrants();
      forgetWait();
      await hello($);
    }
    return next(e);
  });

  on("session.end", async ($, e, next) => {
    const goesOn = ["clear", "resume", "unload"].includes(e.reason);
    if (link.pid && !goesOn) await goodbye($, e.reason);
    return next(e);
  });

  on("session.state", ($, e, next) => {
    stateChanged($, e);
    if (e.waitingFor === "dialog open") menuOpened($);
    tell($, "session.state", e);
    return next(e);
  });

  // Prompts

  on("prompt.submit", ($, e, next) => {
    const reset = resetIn(e);
    if (reset === "refused") return { drop: "relay: that work was stopped, or has gone on." };
    if (isOfHaltedWork(e)) return { drop: "relay: that order has been stopped." };
    if (isOfCommand(e)) return followSkill($, next(e));
    const cause = { kind: reset ?? e.origin.kind, text: e.text.slice(0, 4000) };
    if (!e.turnId) turn.cause = cause;
    else if (e.turnId === turn.id) tell($, "prompt.submit", { turnId: turn.id, cause });
    return next(e);
  });

  on("classic.UserPromptSubmit", async ($, e, next) => {
    const block = await obstacle($, e);
    return block ? { block, suppressOriginalPrompt: true } : next(e);
  });

  // A turn

  on("turn.start", ($, e, next) => {
    if (e.agentId) return next(e);
    claimTurn();
    turnBegan($, e);
    endSkill();
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    return yield* next(withModel(e));
  });

  on("session.append", { door: ["response", "notice"] }, ($, e, next) => {
    if (e.door === "response") readResponse($, e);
    else if (!e.agentId) readNotice($, e.message);
    return next(e);
  });

  on("tool.check", async ($, e, next) => checked($, e, await next(e)));

  on("state.set", { plugin: "engine", key: "mode" }, ($, e, next) => {
    modeChanged(e);
    return next(e);
  });

  on("classic.PermissionRequest", ($, e, next) => (link.pid ? decide($, e, next) : next(e)));

  on("classic.PostToolUse", ($, e, next) => {
    noteWork(e.tool_response);
    callEnded($, e);
    if (!e.agent_id) readTodos($, e);
    return next(e);
  });

  on("classic.PostToolBatch", async ($, e, next) => {
    const result = await next(e);
    if (!e.agent_id) await releaseAdditions($);
    return result;
  });

  on("classic.Stop", ($, e, next) => {
    if (e.agent_id) return next(e);
    listWork(e);
    turn.wasRefused = false;
    return next(e);
  });

  on("classic.StopFailure", ($, e, next) => {
    if (!e.agent_id) turn.failure = e;
    return next(e);
  });

  on("turn.complete", async ($, e, next) => {
    if (e.agentId) return next(e);
    turnEnded($, e, await limitIn($, turn.failure));
    declineAdditions($);
    return next(e);
  });

  // Usage

  on("session.measure", async ($, e, next) => {
    if (link.pid) await tellUsage($);
    return next(e);
  });

  on("command.run", { command: "model" }, async ($, e, next) => {
    setModel($, undefined);
    const result = await next(e);
    await tellUsage($);
    return result;
  });

  on("command.run", { command: "rate-limit-options" }, ($, e, next) => {
    if (!link.pid || !isUnaskedMenu()) return next(e);
    const text = "This menu would hold up orders. Type /rate-limit-options to open it.";
    return { text, isTextDisplayOnly: true };
  });

  on("classic.Notification", ($, e, next) => {
    readNotification(e.notification_type);
    return next(e);
  });
}
