import { Refusal } from "../../model/refusal.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import type { Permission } from "../auth/permission.ts";
import { diskDownloadRoute, diskUploadRoutes } from "../kit/disk-transfer.ts";
import type { Call, Route } from "../kit/route.ts";

const DISK = { path: "/drover/v1/agent/:nodeId/disks/:allocId", subject: "a migrating disk" } as const;

/** Only a disk that the region waits for is taken, as it would never delete any other. */
async function requireWanted({ store, param }: Call): Promise<void> {
  const alloc = await store.get("allocation", param("allocId"));
  if (alloc?.nodeId !== param("nodeId")) throw new Refusal(404, "alloc not found");
  if (alloc.upload !== "wanted" || alloc.retired) throw new Refusal(409, "nothing waits for this allocation's disk");
}

const receiver: Permission = {
  needs: "an allocation on that node which waits for this disk",
  async allows({ store, param }): Promise<boolean> {
    const fields = { desired: "run", "$.disk.allocId": param("allocId"), "$.disk.via": "download" };
    return (await store.first("allocation", { nodeId: param("nodeId"), fields }, 1)).length > 0;
  },
};

export const diskRoutes: Route[] = [
  ...diskUploadRoutes({ ...DISK, permission: allowNode.member }, requireWanted),
  diskDownloadRoute({ ...DISK, permission: allow.both(allowNode.member, receiver) }),
];
