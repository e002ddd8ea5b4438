import * as z from "zod";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { JobScope } from "../../region/commands.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import type { Call } from "../kit/route.ts";

export const scopeQuery = z.object({ namespace: z.string().default("*"), job: z.string().optional() });

export async function scopeOf(
  call: Call<z.infer<typeof scopeQuery>>,
  ...needed: NamespaceCapability[]
): Promise<JobScope> {
  return { namespaces: await permittedNamespaces(call, call.query.namespace, needed), jobId: call.query.job ?? null };
}
