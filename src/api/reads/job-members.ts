import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Records } from "../../model/records.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";

/** Neighbouring jobs that have no more than this between them share a read. */
export const MEMBERS_PER_READ = 1000;

/** A kind of record that jobs have any number of, and what a list shows of each. */
export interface Members<K extends "allocation" | "job", Item> {
  readonly kind: K;
  ofOne(job: JobRecord): Selection;
  ofSeveral(jobs: readonly JobRecord[]): Selection;
  ownerKeyOf(record: Records[K]): string;
  /** Null leaves the record out. */
  itemOf(record: Records[K], job: JobRecord): Item | null;
}

/** Jobs that are read together, once the first of them is asked for. */
interface Run<Item> {
  readonly jobs: JobRecord[];
  count: number;
  items?: Map<string, Item[]>;
}

/** Reads the members of many jobs, asked for in order, with queries for each page of members and not for each job. */
export class MemberReader<K extends "allocation" | "job", Item> {
  readonly #store: RecordReader;
  readonly #members: Members<K, Item>;
  readonly #runs = new Map<JobRecord, Run<Item>>();

  constructor(store: RecordReader, members: Members<K, Item>, counted: readonly [JobRecord, number][]) {
    this.#store = store;
    this.#members = members;
    let run: Run<Item> = { jobs: [], count: 0 };
    for (const [job, count] of counted.filter(([, count]) => count > 0)) {
      if (run.count + count > MEMBERS_PER_READ) run = { jobs: [], count: 0 };
      run.jobs.push(job);
      run.count += count;
      this.#runs.set(job, run);
    }
  }

  async *pagesOf(job: JobRecord): AsyncGenerator<Item[]> {
    const run = this.#runs.get(job);
    if (run === undefined) return;
    this.#runs.delete(job);
    if (run.jobs.length > 1) {
      run.items ??= await this.#readTogether(run.jobs);
      yield run.items.get(jobKey(job)) ?? [];
      return;
    }
    const members = this.#members;
    for await (const page of this.#store.pages(members.kind, members.ofOne(job))) {
      const own = page.filter(({ record }) => members.ownerKeyOf(record) === jobKey(job));
      yield own.flatMap(({ record }) => members.itemOf(record, job) ?? []);
    }
  }

  async #readTogether(jobs: readonly JobRecord[]): Promise<Map<string, Item[]>> {
    const members = this.#members;
    const owners = new Map(jobs.map((job) => [jobKey(job), job]));
    const items = new Map(jobs.map((job): [string, Item[]] => [jobKey(job), []]));
    for await (const page of this.#store.pages(members.kind, members.ofSeveral(jobs))) {
      for (const { record } of page) {
        const key = members.ownerKeyOf(record);
        const owner = owners.get(key);
        const item = owner && members.itemOf(record, owner);
        if (item) items.get(key)?.push(item);
      }
    }
    return items;
  }
}
