import { FIELD_CLASSES } from "../../model/job/field-classes.ts";
import type { Job } from "../../model/job/job.ts";
import type { JobReply } from "../../model/replies/job.ts";
import type { ReplyOf } from "../../model/replies/paths.ts";
import { ApiError, asApiError, jobRoute, read } from "../data/client.ts";
import type { JobName } from "../navigation/pages.ts";

type Submission = ReplyOf<"GET", "/v1/job/:id/submission">;

/** A job without what the server has added to it, such as its version and status. */
export function specificationOf(job: JobReply): Job {
  const written = Object.entries(job).filter(([field]) => Object.hasOwn(FIELD_CLASSES.job, field));
  return { ...Object.fromEntries(written), TaskGroups: job.TaskGroups } as Job;
}

/** The file that a version came from, or null if that was not kept. */
export async function submissionOf(name: JobName, version: number, signal?: AbortSignal): Promise<Submission | null> {
  try {
    return await read(jobRoute("/v1/job/:id/submission", name, { version }), signal);
  } catch (error) {
    if (asApiError(error).status === 404) return null;
    throw error;
  }
}

/** Words the refusal of a write that named an index or version which the job has since left. */
export async function unlessOvertaken<Reply>(write: Promise<Reply>): Promise<Reply> {
  try {
    return await write;
  } catch (error) {
    const { status, message } = asApiError(error);
    if (!/enforcing (job modify index|version)/i.test(message)) throw error;
    throw new ApiError(status, "The job has changed meanwhile, so nothing was done.");
  }
}
