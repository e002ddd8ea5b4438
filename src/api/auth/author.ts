import { type Author, nodeAuthor, tokenAuthor } from "../../model/history.ts";
import type { Caller } from "./access.ts";

/** Who the history says has made a request. */
export function authorOf(caller: Caller): Author {
  switch (caller.kind) {
    case "token":
      return tokenAuthor(caller.token);
    case "task": {
      const { namespace, jobId, group, task } = caller.workload;
      return { kind: "task", name: `${namespace}/${jobId}.${group}.${task}`, id: caller.allocId };
    }
    case "node":
      return nodeAuthor(caller.nodeId);
    case "root":
      return { kind: "root", name: "root secret" };
    case "local":
    case "stranger":
      return { kind: "anonymous", name: "anonymous" };
  }
}
