// The cluster that the ecosystem's calls go to. It is a new Drover, unless ECOSYSTEM_ADDR names another server, such as
// Nomad. That must have no ACLs, no jobs, and one node with `raw_exec` on this machine, which the last test purges.

import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster, type Json } from "../../support/cluster.ts";
import { run, temporaryFolder } from "../../support/programs.ts";
import { until } from "../../support/until.ts";

export interface Reply {
  status: number;
  index: number;
  text: string;
}

export class Site {
  readonly dir = temporaryFolder();
  url = process.env.ECOSYSTEM_ADDR ?? "";
  #cluster: Cluster | undefined;

  async start() {
    if (this.url) return;
    this.#cluster = await Cluster.start({ nodes: [{ name: "a" }] });
    this.url = this.#cluster.url;
  }

  async stop() {
    await this.#cluster?.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Takes a path under /v1. */
  async request(path: string, body?: unknown, method = body === undefined ? "GET" : "PUT"): Promise<Reply> {
    const headers = { Connection: "close" };
    const reply = await fetch(`${this.url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: reply.status, index: Number(reply.headers.get("X-Nomad-Index")), text: await reply.text() };
  }

  /** A request that must succeed. Gives its JSON. */
  async call(path: string, body?: unknown, method?: string): Promise<Json> {
    const { status, text } = await this.request(path, body, method);
    if (status !== 200) throw new Error(`${path} answered ${status}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  /** Blocks on a path, and like the programs ignores a reply whose index has not grown. */
  async follow(path: string, isDone: (value: Json) => unknown, fromIndex = 1): Promise<Json> {
    for (let index = fromIndex; ; ) {
      const reply = await this.request(`${path}?index=${index}&wait=5000ms`);
      if (reply.status !== 200) throw new Error(`${path} answered ${reply.status}: ${reply.text}`);
      if (reply.index > index && isDone(JSON.parse(reply.text))) return JSON.parse(reply.text);
      index = Math.max(index, reply.index);
    }
  }

  evaluated(evalId: string): Promise<Json> {
    return until(`evaluation ${evalId} is complete`, async () => {
      const evaluation = await this.call(`evaluation/${evalId}`);
      return evaluation.Status === "complete" && evaluation;
    });
  }

  /** Follows a write's evaluation to its deployment, and that to its end. */
  async deployed({ EvalID }: { EvalID: string }): Promise<Json> {
    const { DeploymentID } = await this.evaluated(EvalID);
    return this.follow(`deployment/${DeploymentID}`, ({ Status }) => Status !== "running");
  }

  file(text: string) {
    const path = join(this.dir, randomUUID());
    writeFileSync(path, text);
    return path;
  }

  /** A job file, or a job's JSON, as Nomad's Go library reads it and sends it. All of the programs use that. */
  async asGoSendsIt(job: string | object, ...flags: string[]): Promise<Json> {
    const file = typeof job === "string" ? [this.file(job)] : ["-json", this.file(JSON.stringify(job))];
    const { code, stdout, output } = await run(["nomad", "job", "run", "-output", ...flags, ...file], {
      env: { NOMAD_ADDR: this.url },
    });
    if (code !== 0) throw new Error(output);
    return JSON.parse(stdout).Job;
  }
}

interface Parts {
  job?: string;
  update?: string;
  group?: string;
  task?: string;
  script?: string;
}

/** `job`, `update`, `group` and `task` are more HCL for those blocks. */
export function jobFile(id: string, { job = "", update, group = "", task = "", script = "exec sleep 600" }: Parts) {
  return `job "${id}" {
  ${job}
  ${update === undefined ? "" : `update {\n min_healthy_time = "200ms"\n ${update}\n }`}
  group "main" {
    ${group}
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", ${JSON.stringify(script)}]
      }
      resources {
        cpu    = 50
        memory = 128
      }
      logs {
        max_files     = 1
        max_file_size = 1
      }
      ${task}
    }
  }
}`;
}
