// What the model says and does, for the card of its order. The daemon makes the sense of it.

import { tell } from "./link.js";

// Long enough that a secret which is cut here lies far past what the daemon keeps.
const LONGEST = 8000;
// A file's new text is no part of a step.
const BODIES = new Set(["content", "old_string", "new_string", "new_source", "prompt"]);

// Claude Code keeps its list either whole, with TodoWrite, or task by task.
const tasks = new Map();

export function readResponse($, { message, agentId, origin }) {
  for (const block of message.content) {
    if (block.type === "tool_use") {
      const texts = Object.entries(block.input ?? {})
        .filter(([name, value]) => typeof value === "string" && !BODIES.has(name))
        .map(([name, value]) => [name, value.slice(0, LONGEST)]);
      tell($, "step", { tool: block.name, input: Object.fromEntries(texts) });
    } else if (block.type === "text" && !agentId && origin.model !== "<synthetic>") {
      tell($, "words", { text: block.text.slice(0, LONGEST) });
    }
  }
}

export function readTodos($, { tool_name: tool, tool_input: input, tool_response: response }) {
  if (tool === "TodoWrite") return tell($, "todos", { todos: input.todos });
  if (tool === "TaskCreate") {
    if ([...tasks.values()].every((task) => task.status === "completed")) tasks.clear();
    tasks.set(response.task.id, { content: input.subject, status: "pending" });
  } else if (tool === "TaskUpdate" && response.success && tasks.has(input.taskId)) {
    const { content, status } = tasks.get(input.taskId);
    tasks.set(input.taskId, { content: input.subject ?? content, status: input.status ?? status });
    if (input.status === "deleted") tasks.delete(input.taskId);
  } else return;
  tell($, "todos", { todos: [...tasks.values()] });
}

export function forgetTodos() {
  tasks.clear();
}
