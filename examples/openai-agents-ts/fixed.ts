// The same agents, fixed: the context holds a delegation, each handoff narrows it, and each tool asks the guard.

import { Agent, type Handoff, handoff, type RunContext, type Runner, tool } from "@openai/agents";
import { z } from "zod";
import { type Delegation, guardedWrite, handOver, Refused, start } from "./delegation";
import { addComment, roles, type Scope, setLabel, type User } from "./helpdesk";

type Session = { caller?: Delegation };

function guarded(to: Agent<Session>): Handoff<Session> {
  return handoff(to, {
    inputType: z.object({}), // the SDK takes onHandoff only together with this
    onHandoff: async ({ context }: RunContext<Session>) => {
      context.caller = await handOver(context.caller, to.name);
    },
  });
}

const executor = new Agent<Session>({
  ...roles.executor,
  tools: [
    tool({ ...addComment, execute: (params, run?: RunContext<Session>) => guardedWrite(run?.context.caller, "comment", params) }),
    tool({ ...setLabel, execute: (params, run?: RunContext<Session>) => guardedWrite(run?.context.caller, "label", params) }),
  ],
});
const specialist = new Agent<Session>({ ...roles.specialist, handoffs: [guarded(executor)] });
const coordinator = new Agent<Session>({ ...roles.coordinator, handoffs: [guarded(specialist)] });

export async function serve(runner: Runner, user: User, task: string, scope: Scope): Promise<void> {
  try {
    await runner.run(coordinator, task, { context: { caller: start(user, "coordinator", scope) } });
  } catch (cause) {
    // A handoff can only be refused by throwing, which ends the run.
    if (!(cause instanceof Refused)) throw cause;
  }
}
