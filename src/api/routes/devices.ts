import type { Rights } from "../../model/acl/rights.ts";
import type { UsedDevice } from "../../model/replies/device-use.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { listQuery, wholeListResponse } from "../kit/listing.ts";
import { type Route, route } from "../kit/route.ts";

function visibleDevice(rights: Rights, device: UsedDevice): UsedDevice {
  const isVisible = device.Holder === null || rights.inNamespace(device.Holder.Namespace, "read-job");
  return isVisible ? device : { ...device, Holder: { ID: "", Name: "", Namespace: "" } };
}

export const deviceRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/devices",
    summary: "List each node's devices, with their health and holders",
    permission: allow.node("read"),
    query: listQuery,
    watch: () => [watchKey.all("node"), watchKey.all("allocation")],
    async handle(call) {
      const { region, access } = call;
      const uses = await region.ask("deviceUse", {});
      const visible = uses.map((use) => ({
        ...use,
        Devices: use.Devices.map((each) => visibleDevice(access.rights, each)),
      }));
      return wholeListResponse(call, visible, ({ Model }, prefix) => Model.startsWith(prefix));
    },
  }),
];
