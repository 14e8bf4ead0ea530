// The conversation's model and usage.
//
// Claude Code's own `/model NAME` also saves the user's default. So the owner's choice is kept
// here, and put into each request.

import { tell } from "./link.js";

let chosen;
// The model that the main conversation would use. A subagent that inherits it is switched too.
let replaced;

// The other choices of the menu are modes of the terminal, which a request cannot name.
async function choices($) {
  const row = (await $.config.list()).find((each) => each.key === "model");
  return (row?.options ?? []).filter((name) => name !== "opusplan" && !name.includes("["));
}

export async function chooseModel($, name) {
  const models = await choices($);
  if (name && !models.includes(name) && !/^claude-[\w.-]+$/.test(name)) {
    return ["no_model", models.join(", ")];
  }
  if (name) setModel($, name === "default" ? undefined : name);
  return ["done", await tellUsage($)];
}

export function setModel($, name) {
  // The terminal goes on showing its own model.
  if (name !== chosen) $.ui.status(name && `model ${name}, until you use /model`);
  chosen = name;
}

export function withModel(step) {
  if (!step.agentId) replaced = step.model;
  return chosen && step.model === replaced ? { ...step, model: chosen } : step;
}

// Returns the model's name.
export async function tellUsage($) {
  const { rateLimits, context } = await $.session.usage();
  const [model, models] = [chosen ?? (await $.session.model()), await choices($)];
  tell($, "usage", { rateLimits, context: context.percent ?? 0, model, models });
  return model;
}
