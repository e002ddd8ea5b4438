// The core reads nothing itself. It says what it needs of the shelves, and is given that as storage had it when no commit
// was in flight. All that has changed since then is pending, which is how the core knows what not to believe.
import { isChildId } from "../../model/job/schedule.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import { awaitsFirstPlace, tokenKey } from "../../model/shelf.ts";
import type { FrontQuery, NamedQuery, ShelvedRecords } from "../../store/contract.ts";
import type { CommandInput, CommandName } from "../commands.ts";
import type { QuestionInput, QuestionName } from "../questions.ts";
import type { State } from "../state/state.ts";
import { collectShelved, finishedToRead } from "./collection.ts";
import { type Context, markDirty } from "./context.ts";
import { propagate } from "./propagate.ts";
import { canLeaveMemory, recallerOf } from "./shelves.ts";
import { putInTail, refillHead, tailsToRead } from "./tails.ts";

/** How many tails are read between two commits. */
const MAX_TAILS_PER_ROUND = 8;

export const NOTHING_SHELVED: ShelvedRecords = { jobs: [], versions: [], allocations: [] };

type Inputs = { [Name in CommandName]: CommandInput<Name> } & { [Name in QuestionName]: QuestionInput<Name> };

/** The jobs and the idempotency tokens that a command or a question speaks of. */
export interface Subjects {
  readonly jobs: readonly JobRef[];
  readonly tokens: readonly string[];
}

function ofSpecification({ job }: Inputs["planJob"]): Partial<Subjects> {
  const ids = [job.ID, ...(job.After ?? []).map(({ Job }) => Job)];
  return { jobs: ids.map((jobId) => ({ namespace: job.Namespace, jobId })) };
}

function tokensOf(parent: JobRef, rows: readonly { idempotencyToken: string }[]): Partial<Subjects> {
  return {
    tokens: rows.flatMap(({ idempotencyToken }) => (idempotencyToken ? tokenKey(parent, idempotencyToken) : [])),
  };
}

/** Any other input speaks of a job only by being a `JobRef`. */
const SUBJECTS: { readonly [Name in keyof Inputs]?: (input: Inputs[Name]) => Partial<Subjects> } = {
  registerJob: ofSpecification,
  planJob: ofSpecification,
  setStability: ({ version }) => ({ jobs: [version] }),
  retryJobs: ({ runs }) => ({ jobs: runs }),
  declareAllocations: ({ allocations }) => ({ jobs: allocations }),
  dispatchJob: (input) => tokensOf(input, [input]),
  dispatchMany: (input) => tokensOf(input, input.rows),
};

function isJobRef(input: object): input is JobRef {
  return "namespace" in input && "jobId" in input && typeof input.jobId === "string";
}

/** Leaves out the jobs that cannot be children. */
export function subjectsOf(name: CommandName | QuestionName, input: object): Subjects {
  const { jobs = isJobRef(input) ? [input] : [], tokens = [] } = SUBJECTS[name]?.(input as never) ?? {};
  return { jobs: jobs.filter(({ jobId }) => isChildId(jobId)), tokens };
}

/** Those of the subjects that only storage can tell of. Null if there are none. */
export function queryFor(state: State, subjects: Subjects): NamedQuery | null {
  if (state.count("shelf") === 0) return null;
  const keys = subjects.jobs.filter((ref) => !state.job(ref)).map(jobKey);
  const tokens = subjects.tokens.filter((token) => !state.children.dispatchedWith(token));
  return keys.length + tokens.length > 0 ? { keys, tokens } : null;
}

/** Whether storage will not know about some of the subjects until after the next commit. */
export function awaitsCommit(state: State, subjects: Subjects): boolean {
  const { keys = [], tokens = [] } = queryFor(state, subjects) ?? {};
  return keys.some((key) => state.isPending("job", key)) || tokens.some((token) => state.isTokenPending(token));
}

/** Brings the jobs that a command or a question names into memory, so that its handler need not know of shelves. */
export function recallSubjects(context: Context, { jobs }: Subjects, found: ShelvedRecords): JobRecord[] {
  const { state } = context;
  const keys = new Set(jobs.map(jobKey));
  const children = found.jobs.filter((child) => keys.has(jobKey(child)) && !state.job(child));
  children.forEach(recallerOf(state, found));
  return children;
}

/** After the command. A child that was in a tail goes back to its place there, unless it now needs the scheduler. */
export function releaseSubjects(context: Context, recalled: readonly JobRecord[]): void {
  if (recalled.length === 0) return;
  const { state } = context;
  propagate(context);
  for (const before of recalled) {
    const child = state.job(before);
    if (!child || !awaitsFirstPlace(before)) continue;
    if (awaitsFirstPlace(child) && canLeaveMemory(state, child)) putInTail(context, child);
    else markDirty(context, child, "job-register");
  }
}

/** What the region wants from the fronts of its shelves, of its own accord. */
export function frontsToRead(context: Pick<Context, "state" | "agenda">): FrontQuery[] {
  const tails = tailsToRead(context).slice(0, MAX_TAILS_PER_ROUND);
  const finished = finishedToRead(context);
  return [...tails.map(([{ name }, most]) => ({ shelf: name, most, whole: true })), ...(finished ? [finished] : [])];
}

export function takeFront(context: Context, query: FrontQuery, front: ShelvedRecords): void {
  const { state } = context;
  const shelf = state.get("shelf", query.shelf);
  if (!shelf) return;
  if (front.jobs.length === 0) {
    // Storage has the last word on what is left.
    if (!state.isPending("shelf", shelf.name)) state.delete("shelf", shelf.name);
  } else if (shelf.holds === "waiting") refillHead(context, front);
  else collectShelved(context, shelf, front.jobs);
}
