import { ownsVersion } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import { requireJob } from "../core/context.ts";
import type { Handler } from "./handler.ts";

/** Each tag keeps a version from being collected. */
const MAX_TAGS_PER_JOB = 20;

/** A version has one tag, so a new one replaces it. */
export const tagVersion: Handler<"tagVersion"> = (context, input): { atMs: number } => {
  const { name, description, versionId } = input;
  const job = requireJob(context, input);
  if (!ownsVersion(job, versionId)) throw new Refusal(404, "job version not found");
  const others = (job.versionTags ?? []).filter((tag) => tag.versionId !== versionId);
  if (others.some((tag) => tag.name === name)) {
    throw new Refusal(400, `tag "${name}" already exists on a different version of job "${job.jobId}"`);
  }
  if (others.length >= MAX_TAGS_PER_JOB) {
    throw new Refusal(400, `job "${job.jobId}" has ${MAX_TAGS_PER_JOB} tags, which is the limit; unset one first`);
  }
  const atMs = context.nowMs;
  context.state.put("job", { ...job, versionTags: [...others, { name, description, versionId, atMs }] });
  return { atMs };
};

export const untagVersion: Handler<"untagVersion"> = (context, input): Nothing => {
  const job = requireJob(context, input);
  const { versionTags = [] } = job;
  if (!versionTags.some(({ name }) => name === input.name)) {
    throw new Refusal(404, `tag "${input.name}" not found on job "${job.jobId}"`);
  }
  context.state.put("job", { ...job, versionTags: versionTags.filter(({ name }) => name !== input.name) });
  return {};
};
