import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster, Json } from "../support/cluster.ts";
import type { JobSketch } from "../support/job-builder.ts";
import { until } from "../support/until.ts";

export const ROOT_SECRET = "a root secret for tests only";

/** Sends requests with one secret, or with none. */
export class Caller {
  readonly secret: string;
  readonly accessor: string;
  readonly #cluster: Cluster;

  constructor(cluster: Cluster, secret = "", accessor = "") {
    this.#cluster = cluster;
    this.secret = secret;
    this.accessor = accessor;
  }

  /** A client token with a policy of its own, of the same name. */
  static async with(cluster: Cluster, name: string, rules: string, ttl?: string) {
    await cluster.api(`/v1/acl/policy/${name}`, { Rules: rules });
    const token = await cluster.api("/v1/acl/token", {
      Name: name,
      Type: "client",
      Policies: [name],
      ExpirationTTL: ttl,
    });
    return new Caller(cluster, token.SecretID, token.AccessorID);
  }

  static ofNode(cluster: Cluster, name: string) {
    return new Caller(cluster, JSON.parse(readFileSync(join(cluster.dir, name, "credential.json"), "utf8")).state);
  }

  request(path: string, body?: unknown, method = body === undefined ? "GET" : "PUT", more = {}) {
    const headers = { Connection: "close", ...(this.secret && { "X-Nomad-Token": this.secret }), ...more };
    return fetch(this.#cluster.url + path, { method, headers, body: JSON.stringify(body) });
  }

  /** The status and the text. */
  async tries(...request: Parameters<Caller["request"]>) {
    const reply = await this.request(...request);
    return `${reply.status} ${await reply.text()}`;
  }

  async gets(...request: Parameters<Caller["request"]>): Promise<Json> {
    const outcome = await this.tries(...request);
    if (!outcome.startsWith("200")) throw new Error(`${request[0]} answered ${outcome}`);
    return JSON.parse(outcome.slice(4));
  }
}

/** Submits a job, and gives its allocation once that runs. */
export async function runIn(cluster: Cluster, Namespace: string, sketch: JobSketch & { id: string }) {
  if (Namespace !== "default") await cluster.api("/v1/namespace", { Name: Namespace });
  await cluster.submit({ ...sketch, job: { Namespace, ...sketch.job } });
  return until(`${sketch.id} runs`, async () => {
    const allocations = await cluster.api(`/v1/job/${sketch.id}/allocations?namespace=${Namespace}`);
    return allocations.find((alloc: Json) => alloc.ClientStatus === "running");
  });
}

export const DENIED = /^403 Permission denied/;
