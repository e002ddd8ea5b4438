import type { DispatchedChild, JobReply } from "../../model/replies/job.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { type Api, ApiFailure } from "../client/api.ts";
import { type ClientOptions, present } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { inputName } from "../files/input.ts";
import { readSheetText } from "../files/sheet-text.ts";
import { followChildren } from "../progress/follow-children.ts";
import { Progress } from "../progress/progress.ts";
import { print } from "../terminal/print.ts";
import { counted, jobCommand } from "../terminal/wording.ts";
import { dispatchesOf, type RowDispatch } from "./dispatches.ts";
import { requestsFor } from "./requests.ts";

export interface EachOptions extends ClientOptions {
  each: string;
  encoding?: string;
  payloadColumn?: string;
  meta?: Record<string, string>;
  idempotencyToken?: string;
  idPrefixTemplate?: string;
  priority?: number;
  wait?: boolean;
}

export interface RowChild extends DispatchedChild {
  readonly Line: number;
}

async function readDispatches(
  job: JobReply,
  payload: Buffer | undefined,
  options: EachOptions,
): Promise<RowDispatch[]> {
  const config = job.Dispatched ? null : job.ParameterizedJob;
  if (!config) throw new Failure(`Job "${job.ID}" is not a parameterized job.`);
  return dispatchesOf(inputName(options.each), await readSheetText(options.each, options.encoding), {
    config,
    defaults: { meta: options.meta ?? {}, payload: payload?.toString("base64") || null },
    payloadColumn: options.payloadColumn,
    // A job that was purged and registered again has dispatched nothing.
    runId: `${job.CreateIndex}/${options.idempotencyToken ?? ""}`,
  });
}

/** Every row has a token, so a request whose reply is lost can be sent again. */
async function send(api: Api, job: JobReply, dispatches: RowDispatch[], options: EachOptions): Promise<RowChild[]> {
  const progress = new Progress(options);
  const { FanOuts = [] } = await progress.persist(() => api.get(pathTo("/v1/job/:id/summary", job.ID)));
  const order = { IdPrefixTemplate: options.idPrefixTemplate, Priority: options.priority };
  const children: RowChild[] = [];
  try {
    for (const request of requestsFor(dispatches, FanOuts)) {
      progress.bar("Dispatching", children.length, dispatches.length);
      const path = pathTo("/drover/v1/job/:id/dispatch", job.ID);
      const reply = await progress.persist(() => api.post(path, { ...request, ...order }));
      for (const child of reply.Children) children.push({ Line: dispatches[children.length]?.line ?? 0, ...child });
    }
    return children;
  } catch (error) {
    if (!(error instanceof ApiFailure)) throw error;
    const stopped = `Stopped at line ${dispatches[children.length]?.line}, after ${children.length} of ${dispatches.length} rows.`;
    throw new Failure(`${error.message}\n${stopped} The same command goes on from there, and makes no child twice.`);
  } finally {
    progress.status("");
  }
}

function printDispatched(job: JobReply, children: readonly RowChild[]): void {
  const created = children.filter(({ Created }) => Created).length;
  const earlier = children.length - created;
  const before = earlier > 0 ? ` ${counted(earlier, "row")} had been dispatched before.` : "";
  print(`Dispatched ${counted(created, "child", "children")} of "${job.ID}".${before}`);
  if (created === 0) print("To run them all again, give the run a new name with --idempotency-token.");
  else print(`To see how they do: ${jobCommand("status", job)}`);
}

/** Dispatches one child for each row of a file. `payload` is for the rows that have none. */
export async function dispatchEach(
  api: Api,
  job: JobReply,
  payload: Buffer | undefined,
  options: EachOptions,
): Promise<void> {
  const Children = await send(api, job, await readDispatches(job, payload, options), options);
  if (!options.wait) return present(options, { Children }, () => printDispatched(job, Children));
  if (!options.json) printDispatched(job, Children);
  const ids = Children.map(({ DispatchedJobID }) => DispatchedJobID);
  await followChildren(api, job, ids, options, { Children });
}
