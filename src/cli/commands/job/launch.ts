import type { Command } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import { subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import type { EachOptions } from "../../fan-out/dispatch-each.ts";
import { readInput } from "../../files/input.ts";
import { keyValues, textEncoding, wholeNumber } from "../../option-values.ts";
import { DETACH, type FollowOptions, followChange } from "../../progress/follow-change.ts";
import { followRun, waitOption } from "../../progress/follow-run.ts";
import { print } from "../../terminal/print.ts";
import { openJob } from "./read.ts";

type DispatchOptions = FollowOptions & Partial<EachOptions>;

async function dispatch(typed: string, payloadFile: string | undefined, options: DispatchOptions): Promise<void> {
  const { each } = options;
  if (each === undefined && (options.encoding ?? options.payloadColumn) !== undefined) {
    throw new Failure("--encoding and --payload-column are for the file of --each.");
  }
  if (each === "-" && payloadFile === "-")
    throw new Failure("Standard input can give the rows or the payload, not both.");
  const payload = payloadFile === undefined ? undefined : await readInput(payloadFile);
  const { api, job } = await openJob(typed, options);
  if (options.wait && job.Periodic)
    throw new Failure(`What job "${job.ID}" dispatches is periodic, and has no end to wait for. Leave out --wait.`);
  if (each !== undefined) {
    const { dispatchEach } = await import("../../fan-out/dispatch-each.ts");
    return dispatchEach(api, job, payload, { ...options, each });
  }
  const reply = await api.put(
    pathTo("/v1/job/:id/dispatch", job.ID),
    {
      JobID: job.ID,
      Payload: payload?.toString("base64"),
      Meta: options.meta,
      IdPrefixTemplate: options.idPrefixTemplate,
      Priority: options.priority,
    },
    { idempotency_token: options.idempotencyToken },
  );
  const done = `Job "${reply.DispatchedJobID}" is dispatched.`;
  if (!options.wait) return followChange(api, reply, done, options);
  if (!options.json) print(done);
  await followRun(api, { JobID: reply.DispatchedJobID, JobModifyIndex: reply.JobModifyIndex }, options, reply);
}

async function force(typed: string, options: FollowOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const reply = await api.put(pathTo("/v1/job/:id/periodic/force", job.ID));
  await followChange(api, reply, `Job "${job.ID}" is launched.`, options);
}

export function defineLaunches(job: Command): void {
  const examples = [
    "job dispatch --meta size=small resize photo.jpg",
    "job dispatch resize - < photo.jpg",
    "job dispatch --each photos.csv resize",
  ];
  subcommand(job, "dispatch <job> [payload]", "Run an instance of a parameterized job", examples)
    .option("--meta <key=value>", "metadata for this instance; may be repeated", keyValues)
    .option("--priority <priority>", "the launch's priority, if not the job's", wholeNumber)
    .option("--idempotency-token <token>", "dispatch at most once for this token; with --each, the name of the run")
    .option("--each <file>", "dispatch one instance for each row of a CSV or JSON Lines file")
    .option("--payload-column <name>", 'the column or key that holds the payload, if not "payload"')
    .option("--encoding <name>", "the file's encoding, if not UTF-8 or UTF-16", textEncoding)
    .option("--id-prefix-template <text>", "text to put in the instance's id")
    .addOption(waitOption())
    .option(...DETACH)
    .action(dispatch);

  const periodic = job.command("periodic").description("Work with periodic jobs");
  subcommand(periodic, "force <job>", "Launch a periodic job now", ["job periodic force backup"])
    .option(...DETACH)
    .action(force);
}
