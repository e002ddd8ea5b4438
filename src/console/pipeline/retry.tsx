import type { VNode } from "preact";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { jobRoute, post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import type { JobName } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { counted } from "../parts/format.ts";
import { Pinned } from "../parts/pinned.tsx";

interface RetryProps {
  name: JobName;
  /** The job's `ModifyIndex`. A run that began later is left alone, as the operator has not seen how it went. */
  index: number;
  /** It is periodic or parameterized, so its children are what is retried. */
  launches: boolean;
  isChild?: boolean;
}

export function Retry({ name, index, launches, isChild }: RetryProps): VNode {
  // It takes the right that starting the work took. A child whose parent is gone counts as submitted.
  const anyOf: NamespaceCapability[] = launches || isChild ? ["dispatch-job", "force-periodic-job"] : [];
  if (!launches) anyOf.push("register-job");
  const run = async (fields: FormData): Promise<string> => {
    const path = jobRoute("/drover/v1/job/:id/retry", name);
    let count = 0;
    for (let NextToken: string | undefined; NextToken !== ""; ) {
      const reply = await post(path, { ThroughIndex: Number(fields.get("index")), NextToken });
      count += reply.Retried.length;
      NextToken = reply.NextToken;
    }
    if (count === 0) return launches ? "No launch is left to retry" : `${name.JobID} has been run again already`;
    return launches ? `Retried ${counted(count, "job")} of ${name.JobID}` : `Retried ${name.JobID}`;
  };
  return (
    <Action title={`Retry ${name.JobID}?`} verb="Retry" needs={[need.inNamespace(name.Namespace, ...anyOf)]} run={run}>
      <Pinned name="index" value={index} />
      <p>
        {launches
          ? "Each job that it launched and that failed, timed out or was skipped runs again."
          : "Its allocations that did not succeed run again."}{" "}
        Any jobs that were skipped because of it wait for it again.
      </p>
    </Action>
  );
}
