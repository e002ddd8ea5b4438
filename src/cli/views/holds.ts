import { formatDuration, SECOND_NS } from "../../model/job/duration.ts";
import type { HoldStatus } from "../../model/replies/safeguards.ts";
import { counted } from "../terminal/wording.ts";

export function describeHold({ Datacenter, Nodes, EndsAt, Remaining }: HoldStatus): string {
  const left = formatDuration(Math.ceil(Remaining / SECOND_NS) * SECOND_NS);
  const cause = Datacenter === "" ? "Most of the region" : `All of datacenter ${Datacenter}`;
  const work = Datacenter === "" ? "the work" : "the batch work and sticky disks";
  const end = EndsAt === null ? `${left} after a node is heard again` : `at ${EndsAt}, in ${left}`;
  return `${cause} fell silent, so a hold keeps ${work} of ${counted(Nodes, "node")} from being replaced. It ends ${end}.`;
}
