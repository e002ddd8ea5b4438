import type { OutcomeKind } from "../../model/outcome.ts";
import type { JobReply, JobSummary } from "../../model/replies/job.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { Api } from "../client/api.ts";
import { type ClientOptions, present } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { counted, jobCommand } from "../terminal/wording.ts";
import { childrenInWords } from "../views/jobs.ts";
import { LONGEST_WAIT } from "./follow-run.ts";
import { Progress } from "./progress.ts";

const MOST_READ_SINGLY = 50;
const CHILDREN_PER_PAGE = 1000;

/** `unknown` were purged or collected before their outcomes were read. */
type Tally = Partial<Record<OutcomeKind | "unknown", number>>;

/** Calls `look` with each change of a parent's summary, until it gives a result. */
export function watchChildren<T>(
  api: Api,
  parent: JobReply,
  options: ClientOptions,
  look: (summary: JobSummary) => Promise<T | undefined>,
): Promise<T> {
  const progress = new Progress(options, { outageMs: Infinity });
  let index = 0;
  return progress.until(async () => {
    const summary = await api.find(pathTo("/v1/job/:id/summary", parent.ID), { index, wait: LONGEST_WAIT });
    if (summary?.CreateIndex !== parent.CreateIndex) throw new Failure(`Job "${parent.ID}" is gone, as after a purge.`);
    const result = await look(summary);
    if (result === undefined) progress.status(`Children: ${childrenInWords(summary)}`);
    index = summary.ModifyIndex;
    return result;
  });
}

export function underWay({ Children }: JobSummary): number {
  return Children.Pending + Children.Running;
}

/** Null for a child that has no outcome yet. One that is gone is left out. */
async function readOutcomes(
  api: Api,
  parent: JobReply,
  ids: readonly string[],
): Promise<Map<string, OutcomeKind | null>> {
  const outcomes = new Map<string, OutcomeKind | null>();
  if (ids.length <= MOST_READ_SINGLY) {
    // A fan-out gives no id for a row whose child has been collected.
    for (const id of ids.filter(Boolean)) {
      const child = await api.find(pathTo("/v1/job/:id", id));
      if (child) outcomes.set(id, child.Outcome?.Kind ?? null);
    }
    return outcomes;
  }
  const wanted = new Set(ids);
  for await (const page of api.pages("/v1/jobs", { prefix: `${parent.ID}/`, per_page: CHILDREN_PER_PAGE })) {
    for (const { ID, Outcome } of page) if (wanted.has(ID)) outcomes.set(ID, Outcome?.Kind ?? null);
  }
  return outcomes;
}

async function outcomeIfGone(api: Api, parent: JobReply): Promise<"succeeded" | "unknown"> {
  const { Succeeded, ...others } = (await api.get(pathTo("/v1/job/:id/summary", parent.ID))).ChildOutcomes;
  return Succeeded > 0 && Object.values(others).every((count) => count === 0) ? "succeeded" : "unknown";
}

/** Others may be dispatching the same parent, so its counts do not tell when these have ended. */
function awaitOutcomes(api: Api, parent: JobReply, ids: readonly string[], options: ClientOptions): Promise<Tally> {
  let unfinished = ids;
  const tally: Tally = {};
  return watchChildren(api, parent, options, async () => {
    // They run in order, so the rest are not worth reading before the last has ended.
    const [last] = (await readOutcomes(api, parent, unfinished.slice(-1))).values();
    if (last === null) return undefined;
    const outcomes = await readOutcomes(api, parent, unfinished);
    const ifGone = await outcomeIfGone(api, parent);
    for (const id of unfinished) {
      const kind = outcomes.has(id) ? outcomes.get(id) : ifGone;
      if (kind) tally[kind] = (tally[kind] ?? 0) + 1;
    }
    unfinished = unfinished.filter((id) => outcomes.get(id) === null);
    return unfinished.length === 0 ? tally : undefined;
  });
}

/** Follows some of a parent's children to their ends, and exits 0 only if they all succeed. */
export async function followChildren(
  api: Api,
  parent: JobReply,
  ids: readonly string[],
  options: ClientOptions,
  reply: object,
): Promise<void> {
  const Outcomes = await awaitOutcomes(api, parent, ids, options);
  const hasSucceeded = (Outcomes.succeeded ?? 0) === ids.length;
  present(options, { ...reply, Outcomes }, () => {
    const counts = Object.entries(Outcomes).map(([kind, count]) => `${count} ${kind.replace("-", " ")}`);
    print(`${counted(ids.length, "child", "children")} of "${parent.ID}" ended: ${counts.join(", ")}`);
    if (!Outcomes.failed && !Outcomes["timed-out"]) return;
    print(`To list the failures: ${jobCommand("status --outcome failed,timed-out", parent)}`);
    print(`To try them again: ${jobCommand("retry", parent)}`);
  });
  process.exitCode = hasSucceeded ? 0 : 1;
}
