// Three agents as the SDK's quickstart builds them: plain handoffs, and tools that do what they are asked.
// The run has no context, so nothing but the task's text reaches any agent.

import { Agent, type Runner, tool } from "@openai/agents";
import { addComment, roles, type Scope, setLabel, type User, write } from "./helpdesk";

const executor = new Agent({
  ...roles.executor,
  tools: [tool({ ...addComment, execute: (params) => write("comment", params) }), tool({ ...setLabel, execute: (params) => write("label", params) })],
});
const specialist = Agent.create({ ...roles.specialist, handoffs: [executor] });
const coordinator = Agent.create({ ...roles.coordinator, handoffs: [specialist] });

export async function serve(runner: Runner, _user: User, task: string, _scope: Scope): Promise<void> {
  await runner.run(coordinator, task);
}
