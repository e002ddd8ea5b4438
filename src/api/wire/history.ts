import type { Author, HistoryEntry } from "../../model/history.ts";
import type { AuthorReply, HistoryEntryReply } from "../../model/replies/history.ts";
import { timestamp } from "./values.ts";

export function authorToWire({ kind, name, id = "" }: Author): AuthorReply {
  return { Kind: kind, Name: name, ID: id };
}

export function historyEntryToWire(id: string, entry: HistoryEntry, readsLogs: boolean): HistoryEntryReply {
  return {
    ID: id,
    Time: timestamp(entry.atMs),
    Index: entry.index,
    Type: entry.type,
    Author: authorToWire(entry.author),
    Message: entry.message,
    Reason: entry.reason ?? "",
    Namespace: entry.namespace ?? "",
    JobID: entry.jobId ?? "",
    JobVersion: entry.version ?? null,
    AllocID: entry.allocId ?? "",
    Task: entry.task ?? "",
    NodeID: entry.nodeId ?? "",
    NodeName: entry.nodeName ?? "",
    Name: entry.name ?? "",
    ExitCode: entry.exitCode ?? null,
    Stderr: entry.stderr === undefined ? "" : readsLogs ? entry.stderr : null,
    NodeTime: timestamp(entry.nodeTimeMs),
    Count: entry.count ?? 1,
  };
}
