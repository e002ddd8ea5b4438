import type { Job } from "../model/job/job.ts";
import type { PollReply } from "../model/replies/agent.ts";

/** In characters. */
const MOST_KEPT = 500_000;

/** Writes polls' replies as JSON. Most of a reply is its jobs, which thousands of nodes may be sent in a row. */
export class PollReplyText {
  #ofJob = new WeakMap<Job, string>();
  #kept = 0;

  of({ jobs, ...rest }: PollReply): string {
    const members = Object.entries(jobs).map(([versionId, job]) => `"${versionId}":${this.#textOf(job)}`);
    return `${JSON.stringify(rest).slice(0, -1)},"jobs":{${members.join(",")}}}`;
  }

  #textOf(job: Job): string {
    const known = this.#ofJob.get(job);
    if (known !== undefined) return known;
    const text = JSON.stringify(job);
    this.#kept += text.length;
    if (this.#kept <= MOST_KEPT) {
      this.#ofJob.set(job, text);
    } else {
      this.#ofJob = new WeakMap();
      this.#kept = 0;
    }
    return text;
  }
}
