import type { Command } from "commander";
import type { QueuedJobReply, QueueReply } from "../../model/replies/queue.ts";
import { Api } from "../client/api.ts";
import { asClient, type ClientOptions, present } from "../client/client-command.ts";
import { wholeNumber } from "../option-values.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { ago, counted, roughly } from "../terminal/wording.ts";

const DEFAULT_LIMIT = 50;

interface QueueOptions extends ClientOptions {
  nodePool?: string;
  limit: number;
}

/** The server bounds a page, so a longer list takes several. */
async function readQueue(options: QueueOptions): Promise<QueueReply> {
  const api = new Api(options);
  const query = { namespace: api.namespace ?? "*", node_pool: options.nodePool };
  const limit = options.limit || Infinity;
  const Jobs: QueuedJobReply[] = [];
  for (;;) {
    const per_page = options.limit && limit - Jobs.length;
    const page = await api.get("/drover/v1/queue", { ...query, per_page, next_token: Jobs.length });
    Jobs.push(...page.Jobs);
    if (page.Jobs.length === 0 || Jobs.length >= Math.min(limit, page.Total)) return { ...page, Jobs };
  }
}

function startText({ StartsAt }: QueuedJobReply): string {
  return StartsAt === null ? "" : `in ${roughly(Date.parse(StartsAt) - Date.now())}`;
}

function printQueue({ Jobs, Total, Tails }: QueueReply): void {
  const hasNamespaces = [...Jobs, ...Tails].some(({ Namespace }) => Namespace !== "default");
  const hasPools = Jobs.some(({ NodePool }) => NodePool !== "default");
  printTable(
    Jobs,
    {
      "#": (job) => String(job.Position ?? ""),
      Namespace: (job) => (hasNamespaces ? job.Namespace : ""),
      Job: (job) => job.JobID,
      Pool: (job) => (hasPools ? job.NodePool : ""),
      Priority: (job) => String(job.Priority),
      Unplaced: (job) => String(job.Unplaced),
      Since: (job) => ago(job.WaitingSince),
      Starts: startText,
      "Waits for": (job) => (job.HasReserved ? `${job.WaitsFor} (reserved)` : job.WaitsFor),
      Reason: (job) => job.Reason,
    },
    "No job is waiting.",
  );
  if (Total > Jobs.length) print(`And ${Total - Jobs.length} more, which --limit 0 lists.`);
  for (const { Namespace, ParentID, Priority, Count } of Tails) {
    const parent = `"${ParentID}"${hasNamespaces ? ` in namespace ${Namespace}` : ""}`;
    print(`Behind these: ${counted(Count, "more child", "more children")} of ${parent}, at priority ${Priority}.`);
  }
}

export function define(command: Command): void {
  asClient(command, ["queue", "queue --node-pool gpu --limit 10", "queue --namespace data --json"])
    .option("--node-pool <name>", "only the jobs of this node pool")
    .option("--limit <count>", "how many jobs to list; 0 for all", wholeNumber, DEFAULT_LIMIT)
    .action(async (options: QueueOptions) => present(options, await readQueue(options), printQueue));
}
