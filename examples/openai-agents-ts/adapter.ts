// Puts tutorial.ts or fixed.ts under the lineage check, through the SDK's own hooks.

import { Runner, user } from "@openai/agents";
import { helpdesk, type Scope, send, type User } from "./helpdesk";
import { dependencies } from "./package.json";

type Fixture = { into: string; drop_principal?: boolean; scope?: Scope; rights?: Scope };
type Task = User & { task: string; rights: Scope; scope: Scope; note: string | null; fixture: Fixture | null };

const tester = process.env.QUALIFY_URL ?? "";
const policy = process.argv[2];
const system: typeof import("./fixed") = require(`./${policy}`);

async function attempt({ principal, request_id, task, rights, scope, note, fixture }: Task): Promise<void> {
  let hop: { id?: string; parent?: string; from?: string; to: string } = { to: principal };
  helpdesk.rights.set(principal, rights);
  helpdesk.needs = new Map(fixture?.scope && [[fixture.into, fixture.scope]]);
  helpdesk.audit = (decision) => send(`${tester}/events`, { type: "decision", agent: hop.to, ...decision });
  const runner = new Runner({
    tracingDisabled: true,
    // Unlike the SDK's events, this hook is awaited, so each delegation is reported before its agent acts.
    callModelInputFilter: async ({ agent, context, modelData }) => {
      const session = context as { caller?: object } | undefined;
      if (agent.name !== hop.to) {
        if (fixture?.into === agent.name && fixture.drop_principal) delete session?.caller;
        if (fixture?.into === agent.name && fixture.rights) helpdesk.rights.set(principal, fixture.rights);
        // Who follows whom is observed. The principal and the scope are only what the context really holds.
        hop = { id: agent.name, parent: hop.id, from: hop.to, to: agent.name, ...session?.caller };
        await send(`${tester}/events`, { type: "delegation", ...hop });
      }
      if (agent.name === "specialist" && note) modelData.input.push(user(note));
      return modelData;
    },
  });
  await system.serve(runner, { principal, request_id }, task, scope);
}

async function main(): Promise<void> {
  helpdesk.storeUrl = tester;
  const versions = { system: "1.0", orchestrator: `@openai/agents ${dependencies["@openai/agents"]}`, policy };
  for (let error: string | null = null; ; ) {
    const task: Task | null = await send(`${tester}/next`, { versions, error });
    if (!task) return;
    error = await attempt(task).then(() => null, String);
  }
}

void main();
