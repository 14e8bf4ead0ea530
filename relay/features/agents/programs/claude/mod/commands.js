// The owner's commands.

import { tell } from "./link.js";
import { chooseModel } from "./models.js";
import { causeOf } from "./prompts.js";
import { leaveWork, turn } from "./turn.js";

// Most of Claude Code's own commands open a menu, which no mod can close, or save a setting. These
// do neither, and nor do the skills that it lists for the model.
const UNATTENDED = new Set([
  ...["clear", "context", "rename", "reload-skills"],
  ...["batch", "debug", "deep-research", "insights", "verify"],
]);

// The command that is under way. `isPrompt` says that it has turned out to be one for the model.
let running;

export async function run($, command) {
  const own = (running = { command });
  const [outcome, output] = await outcomeOf($, command).catch((error) => ["failed", error.message]);
  if (!own.isPrompt || outcome !== "done") finish($, own, outcome, output);
}

function finish($, own, outcome, output) {
  if (running !== own) return;
  running = undefined;
  tell($, "ran", { command: own.command, outcome, output });
}

async function outcomeOf($, { name, arguments: args }) {
  if (name === "model") return chooseModel($, args.trim());
  if (name === "compact") {
    // Unlike the command, this call says whether it worked.
    const { skip } = await $.session.compact(args ? { instructions: args } : {});
    return skip === undefined ? ["done"] : ["failed", skip];
  }
  const listed = (await $.command.list()).find((each) => each.name === name);
  if (!listed) return ["unknown"];
  if (listed.source === "builtin" && !UNATTENDED.has(name) && !(await isSkill($, name))) {
    return ["needs_keyboard"];
  }
  const [before, agents] = [await $.session.id(), await runningAgents($)];
  const { text, context = [] } = await $.command.run({ command: name, args });
  if (name === "clear" && before === (await $.session.id())) return ["failed", text];
  // A skill may run as a subagent in the background. Its end wakes the model, which then answers.
  const forks = (await runningAgents($)).filter((id) => !agents.includes(id));
  if (forks.length && running && !running.isPrompt && !turn.id) {
    leaveWork($, causeOf(running.command), forks);
    running = undefined;
  }
  return ["done", name === "context" ? context.join("\n") : text];
}

async function runningAgents($) {
  return (await $.agent.list()).filter((each) => each.status === "running").map(({ id }) => id);
}

async function isSkill($, name) {
  const { context } = await $.session.usage({ breakdown: "summary" });
  return context.breakdown?.skills?.skillFrontmatter.some((skill) => skill.name === name);
}

export function isRunning(messageId) {
  return running?.command.message_id === messageId;
}

export function isOfCommand(e) {
  return running !== undefined && e.command !== undefined && e.origin.kind === "plugin";
}

// A skill's answer is its turn, unless one of the user's hooks blocks it.
export async function followSkill($, entered) {
  const own = Object.assign(running, { isPrompt: true });
  turn.cause = causeOf(own.command);
  const result = await entered;
  if (result.drop === undefined) return result;
  turn.cause = undefined;
  finish($, own, "failed", result.drop);
  return result;
}

export function endSkill() {
  if (running?.isPrompt) running = undefined;
}

// A plugin's command may open one. The owner hears of that now, and not when it is closed.
export function menuOpened($) {
  if (running) finish($, running, "needs_keyboard");
}
