import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { Rights } from "../../model/acl/rights.ts";
import type { Job } from "../../model/job/job.ts";
import { demand } from "./access.ts";

/** Takes the job as it would be stored, so that what is judged is what it really reaches. */
export function demandRightToRun(rights: Rights, job: Job, capability: NamespaceCapability): void {
  demand(rights.inNamespace(job.Namespace, capability));
  demand(rights.placesIn(job.NodePool), `the token may not run jobs in node pool ${JSON.stringify(job.NodePool)}`);
  for (const { Type, Source, ReadOnly } of job.TaskGroups.flatMap((group) => Object.values(group.Volumes))) {
    const hostCapability = ReadOnly ? "mount-readonly" : "mount-readwrite";
    const isAllowed =
      Type === "csi"
        ? rights.inNamespace(job.Namespace, "csi-mount-volume")
        : rights.onHostVolume(Source, hostCapability);
    demand(isAllowed, `volume ${JSON.stringify(Source)} needs ${Type === "csi" ? "csi-mount-volume" : hostCapability}`);
  }
}
