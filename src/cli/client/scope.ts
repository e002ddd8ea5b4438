import { Api, type Query } from "./api.ts";
import type { ClientOptions } from "./client-command.ts";
import { findJob } from "./lookup.ts";

export interface ScopeOptions extends ClientOptions {
  job?: string;
}

/** The jobs that a command about the whole cluster covers: all of them, unless a namespace or a job is named. */
export async function openScope(options: ScopeOptions): Promise<{ api: Api; query: Query }> {
  const api = new Api(options);
  if (options.job === undefined) return { api, query: { namespace: api.namespace ?? "*" } };
  const job = await findJob(api, options.job);
  return { api, query: { namespace: job.Namespace, job: job.ID } };
}
