// The parts that notes are made of.
import type { Allocation } from "../../model/allocation.ts";
import type { Note } from "../../model/history.ts";
import type { JobRef } from "../../model/job-record.ts";
import type { Tally } from "./allowance.ts";

/** With a `tally`, it is only counted once its job has had its allowance of such entries. */
export type StepNote = Note | (Note & JobRef & { readonly tally: Tally });

/** What a note is about. */
export type Subject = Omit<Note, "type" | "message">;

export function aboutJob({ namespace, jobId }: JobRef): JobRef {
  return { namespace, jobId };
}

export function aboutAllocation({ namespace, jobId, jobVersion, id, nodeId, nodeName }: Allocation): Subject & JobRef {
  return { namespace, jobId, version: jobVersion, allocId: id, nodeId, nodeName };
}

export function aboutNode({ id, name }: { readonly id: string; readonly name: string }): Subject {
  return { nodeId: id, nodeName: name };
}

/** "web[2]": an entry names the job already. */
export function slotName({ group, index }: Allocation): string {
  return `${group}[${index}]`;
}
