import { duration, orNull } from "../../model/job/blocks/fields.ts";
import { toMs } from "../../model/job/duration.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import { type Route, route, WRITE } from "../kit/route.ts";

const PATH = "/drover/v1/holds";

export const holdRoutes: Route[] = [
  route({
    method: "GET",
    path: PATH,
    summary: "Show the holds on the work of nodes that fell silent together, and when each ends",
    permission: allow.node("read"),
    watch: () => [watchKey.all("cluster"), watchKey.all("node")],
    handle: ({ region }) => region.ask("holds", {}),
  }),
  route({
    method: "DELETE",
    path: PATH,
    summary: "End every hold now, so that silent nodes' work is replaced",
    permission: allow.node("write"),
    handle: async ({ region }) => ({ Ended: (await region.execute("endHolds", {})).ended }),
  }),
  route({
    method: WRITE,
    path: `${PATH}/configuration`,
    summary: "Set how long a hold lasts: 0 for no holds, or null for five heartbeat TTLs",
    permission: allow.operator("write"),
    body: writeBody({ Duration: orNull(duration) }),
    handle: ({ body, region }) => region.execute("configureHolds", { holdMs: body.Duration && toMs(body.Duration) }),
  }),
];
