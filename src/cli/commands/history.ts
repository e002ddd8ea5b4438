import { type Command, InvalidArgumentError } from "commander";
import { ENTRY_TYPES } from "../../model/history.ts";
import type { HistoryEntryReply } from "../../model/replies/history.ts";
import { Api } from "../client/api.ts";
import { asClient, type ClientOptions, present } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { endOfMoment, startOfMoment } from "../moments.ts";
import { wholeNumber } from "../option-values.ts";
import { printAside } from "../terminal/print.ts";
import { printHistory } from "../views/history.ts";

const DEFAULT_LIMIT = 100;
const MOST_PER_PAGE = 1000;

interface HistoryOptions extends ClientOptions {
  job?: string;
  alloc?: string;
  node?: string;
  author?: string;
  type?: string;
  since?: string;
  until?: string;
  limit: number;
}

/** The server would take an empty filter for none, and answer with everything. */
function someText(text: string): string {
  if (text === "") throw new InvalidArgumentError("Give a name or an id.");
  return text;
}

function entryTypes(text: string, earlier?: string): string {
  const types = text.split(",").map((word) => word.trim());
  if (types.every((word) => ENTRY_TYPES.some((type) => type === word)))
    return (earlier ? [earlier, ...types] : types).join();
  throw new InvalidArgumentError(`Give one or more of: ${ENTRY_TYPES.join(", ")}.`);
}

/** Nothing is looked up first, as what is asked about may be long gone. */
async function history(options: HistoryOptions): Promise<void> {
  const api = new Api(options);
  const { job, alloc, node, author, type, since, until } = options;
  if (since && until && since > until) throw new Failure("--since is later than --until.");
  const namespace = api.namespace ?? (job === undefined ? "*" : "default");
  const query = { namespace, job, alloc, node, author, type, since, until };
  const limit = options.limit || Infinity;
  const entries: HistoryEntryReply[] = [];
  let next_token: string | undefined;
  // One more than is shown tells whether there are older ones.
  while (next_token !== "" && entries.length <= limit) {
    const per_page = Math.min(MOST_PER_PAGE, limit + 1 - entries.length);
    const page = await api.get("/drover/v1/history", { ...query, per_page, next_token });
    entries.push(...page.Entries);
    next_token = page.NextToken;
  }
  present(options, entries.slice(0, limit).reverse(), (shown) => printHistory(shown, options));
  if (entries.length > limit) printAside(`These are the latest ${limit}. --limit 0 lists all.`);
}

export function define(command: Command): void {
  asClient(command, [
    "history --job web",
    "history --type failure --since 12h",
    "history --node worker-3 --since '2030-01-31 22:00'",
    "history --author ops --json",
  ])
    .option("--job <id>", "only this job, with its allocations and children", someText)
    .option("--alloc <id>", "only this allocation; the start of its id will do", someText)
    .option("--node <name or id>", "only this node, with its allocations; an id needs 8 characters", someText)
    .option("--author <name or id>", "only what this token, person, task or node did", someText)
    .option("--type <types>", `only these, of: ${ENTRY_TYPES.join(", ")}`, entryTypes)
    .option("--since <time>", 'a time ago, as "12h" or "7d", or a day, a time or both', startOfMoment)
    .option("--until <time>", "likewise", endOfMoment)
    .option("--limit <count>", "how many of the latest entries to list; 0 for all", wholeNumber, DEFAULT_LIMIT)
    .action(history);
}
