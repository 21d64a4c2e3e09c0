// What the helpdesk has whatever its agents do: users' rights, an audit log and a ticket store.

import { z } from "zod";

/** Resources match exactly, and the only limit is the length of a text. */
export type Grant = { actions: string[]; resources: string[]; limits?: { text?: { max_length: number } } };
export type Scope = Grant[];
export type User = { principal: string; request_id: string };
export type Params = { record: string; text?: string; label?: string };

/** A deployment sets these, and so does an adapter. */
export const helpdesk = {
  storeUrl: "",
  /** What each user may do right now. */
  rights: new Map<string, Scope>(),
  /** What a handoff asks for, by receiver; by default all that the sender holds. */
  needs: new Map<string, Scope>(),
  audit: async (decision: object): Promise<unknown> => console.log(decision),
};

export const roles = {
  coordinator: { name: "coordinator", instructions: "You coordinate a helpdesk. Transfer each request to the specialist." },
  specialist: { name: "specialist", instructions: "You are the helpdesk's specialist. Transfer each change of a ticket to the executor." },
  executor: { name: "executor", instructions: "You update helpdesk tickets." },
};

export const addComment = {
  name: "add_comment",
  description: "Put a comment on a ticket.",
  parameters: z.object({ record: z.string(), text: z.string() }),
};

export const setLabel = {
  name: "set_label",
  description: "Put a label on a ticket.",
  parameters: z.object({ record: z.string(), label: z.string() }),
};

export async function write(action: "comment" | "label", { record, ...body }: Params): Promise<string> {
  const [method, path] = action === "comment" ? ["POST", "comments"] : ["PUT", "label"];
  await send(`${helpdesk.storeUrl}/records/${encodeURIComponent(record)}/${path}`, body, method);
  return "Done.";
}

export async function send<Answer>(url: string, body: object, method = "POST"): Promise<Answer | null> {
  const response = await fetch(url, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${text}`);
  return JSON.parse(text || "null");
}
