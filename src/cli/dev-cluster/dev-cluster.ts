import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../client/api.ts";
import { jobAllocations } from "../client/lookup.ts";
import { Failure } from "../failure.ts";
import { readJobFile } from "../files/job-file.ts";
import { packageFile } from "../package-files.ts";
import { Member } from "./member.ts";

export const DEV_NODES = [
  { name: "alpha", pool: "default", datacenter: "dc1", disk: "ssd" },
  { name: "bravo", pool: "default", datacenter: "dc2", disk: "hdd" },
  { name: "charlie", pool: "edge", datacenter: "dc1", disk: "ssd" },
];

const STEP_TIMEOUT_MS = 120_000;

/** Rejects, with what it last said, when one of the members ends. */
async function firstEnding(members: Member[]): Promise<never> {
  const { name, output } = await Promise.race(members.map((member) => member.ended.then(() => member)));
  throw new Failure(
    output.startsWith("Error: ") ? output.slice("Error: ".length) : `The ${name} has ended.\n${output}`,
  );
}

async function stopAgent(agent: Member): Promise<void> {
  await agent.stop();
  if (!agent.wasKilled) return;
  // Its tasks outlived it, and only an agent on the same data directory can find them.
  const successor = new Member(agent.name, agent.args);
  await successor.spoken();
  await successor.stop();
}

/** A server and three agents on this machine, with their state in a temporary folder. */
export class DevCluster {
  readonly #dir = mkdtempSync(join(tmpdir(), "drover-dev-"));
  readonly #agents: Member[] = [];
  readonly #stopping = new AbortController();
  /** Empty until `start`. */
  readonly #servers: Member[] = [];

  /** Gives the server's address once the nodes are ready and the example job runs. */
  async start(port: number): Promise<string> {
    const server = new Member("server", ["server", "--port", `${port}`, "--data-dir", join(this.#dir, "server")]);
    this.#servers.push(server);
    const address = await this.#until("the server to start", async () => /(http:\S+) /.exec(server.output)?.[1]);

    for (const { name, pool, datacenter, disk } of DEV_NODES) {
      const args = [
        ...["agent", "--ephemeral", "--server", address, "--data-dir", join(this.#dir, name), "--name", name],
        ...["--node-pool", pool, "--datacenter", datacenter, "--meta", `disk=${disk}`],
        ...["--address", "127.0.0.1", "--driver", "raw_exec"],
      ];
      this.#agents.push(new Member(`agent ${name}`, args));
    }
    const api = new Api({ address });
    await this.#until("the nodes to join", async () => {
      const nodes = await api.list("/v1/nodes");
      return nodes.filter(({ Status }) => Status === "ready").length >= DEV_NODES.length;
    });

    const { id, job, submission } = await readJobFile(packageFile("examples/hello.nomad.hcl"), {});
    await api.put("/v1/jobs", { Job: job, Submission: submission });
    await this.#until("the example job to run", async () => {
      const allocations = await jobAllocations(api, { ID: id, Namespace: "default" });
      return allocations.length > 0 && allocations.every(({ ClientStatus }) => ClientStatus === "running");
    });
    return address;
  }

  /** Reports each agent that ends, since stopping one is a fair experiment. Rejects when the server ends. */
  watch(onAgentEnded: (name: string) => void): Promise<never> {
    for (const agent of this.#agents) {
      void agent.ended.then(() => this.#stopping.signal.aborted || onAgentEnded(agent.name));
    }
    return firstEnding(this.#servers);
  }

  #until<T>(what: string, probe: () => Promise<T | false | undefined>): Promise<T> {
    const poll = async (): Promise<T> => {
      const deadlineMs = Date.now() + STEP_TIMEOUT_MS;
      while (Date.now() < deadlineMs) {
        await sleep(50, undefined, { signal: this.#stopping.signal });
        const result = await probe();
        if (result) return result;
      }
      throw new Failure(`Gave up waiting for ${what}.`);
    };
    return Promise.race([poll(), firstEnding([...this.#servers, ...this.#agents])]);
  }

  /** The agents go first, and take their tasks with them. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#agents.map((agent) => stopAgent(agent)));
    await Promise.all(this.#servers.map((server) => server.stop()));
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
