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

/** Others may be dispatching the same parent, so its counts only tell when these are worth reading again. */
function awaitOutcomes(api: Api, parent: JobReply, ids: readonly string[], options: ClientOptions): Promise<Tally> {
  let unfinished = ids;
  let readAtDead = 0;
  const tally: Tally = {};
  return watchChildren(api, parent, options, async (summary) => {
    const { Dead } = summary.Children;
    if (underWay(summary) > 0 && Dead < readAtDead) return undefined;
    const children = await api.list("/v1/jobs", { prefix: `${parent.ID}/` });
    const outcomes = new Map(children.map(({ ID, Outcome }) => [ID, Outcome?.Kind ?? null]));
    const { ChildOutcomes } = await api.get(pathTo("/v1/job/:id/summary", parent.ID));
    const { Succeeded, ...others } = ChildOutcomes;
    const ifGone = Succeeded > 0 && Object.values(others).every((count) => count === 0) ? "succeeded" : "unknown";
    for (const id of unfinished) {
      const kind = outcomes.has(id) ? outcomes.get(id) : ifGone;
      if (kind) tally[kind] = (tally[kind] ?? 0) + 1;
    }
    unfinished = unfinished.filter((id) => outcomes.get(id) === null);
    readAtDead = Dead + unfinished.length;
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
