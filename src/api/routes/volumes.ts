import { z } from "zod";
import { oneOf } from "../../model/job/blocks/fields.ts";
import { NO_CSI } from "../../model/job/volume-requests.ts";
import { Refusal } from "../../model/refusal.ts";
import type { AllocationStub } from "../../model/replies/allocation.ts";
import type { HostVolume } from "../../model/volume.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { allocationListing } from "../reads/allocations.ts";
import { found } from "../reads/found.ts";
import { volumeClaimToWire, volumeStub, volumeToWire } from "../wire/volume.ts";

const optionalText = z.string().max(512).optional();

function matches(wanted: string | undefined, value: string): boolean {
  return wanted === undefined || wanted === value;
}

async function usersOf({ access, region, store }: Call, volume: HostVolume): Promise<AllocationStub[]> {
  if (!access.rights.inNamespace(volume.namespace, "read-job")) return [];
  const keys = await region.ask("volumeUsers", { id: volume.id });
  if (keys.length === 0) return [];
  const { selection, present } = allocationListing(store, { keys });
  return present(await store.all("allocation", selection));
}

function refuseCsi(): never {
  throw new Refusal(400, NO_CSI);
}

export const volumeRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/volumes",
    summary: "List dynamic host volumes; a prefix is of an id or a name",
    permission: allow.listing("host-volume-read"),
    query: listQuery.extend({
      type: oneOf("host", "csi").default("host"),
      node_id: optionalText,
      node_pool: optionalText,
    }),
    watch: () => [watchKey.all("volume")],
    handle(call) {
      const { type, prefix, node_id, node_pool } = call.query;
      return listResponse(call, {
        kind: "volume",
        // Nomad's CLI lists both types, and there are none of the other.
        selection: { namespaces: type === "host" ? namespacesOf(call) : [] },
        keep: ({ record: { id, name, nodeId, pool } }) =>
          (id.startsWith(prefix) || name.startsWith(prefix)) && matches(node_id, nodeId) && matches(node_pool, pool),
        present: (rows) => rows.map(({ record }) => volumeStub(record)),
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/volume/host/:id",
    summary: "Read a host volume, with the allocations that use it",
    permission: allow.volume("host-volume-read"),
    watch: ({ param }) => [watchKey.one("volume", param("id"))],
    async handle(call) {
      const volume = found(await call.store.get("volume", call.param("id")), "volume");
      return { ...volumeToWire(volume), Allocations: await usersOf(call, volume) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/volumes/claims",
    summary: "List the claims that tie allocations to sticky volumes",
    permission: allow.listing("host-volume-read"),
    query: listQuery.extend({
      claim_id: optionalText,
      job_id: optionalText,
      task_group: optionalText,
      volume_name: optionalText,
    }),
    watch: () => [watchKey.all("volumeClaim")],
    handle(call) {
      const { prefix, claim_id, job_id, task_group, volume_name } = call.query;
      return listResponse(call, {
        kind: "volumeClaim",
        selection: { namespaces: namespacesOf(call), keyPrefix: claim_id ?? prefix },
        keep: ({ record: { jobId, group, volumeName } }) =>
          matches(job_id, jobId) && matches(task_group, group) && matches(volume_name, volumeName),
        present: (rows) => rows.map(({ record }) => volumeClaimToWire(record)),
      });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/volumes/claim/:id",
    summary: "Delete a claim, so that its next allocation may go to another volume",
    permission: allow.volumeClaim("host-volume-write"),
    async handle({ region, param }) {
      await region.execute("deleteVolumeClaim", { id: param("id") });
      return { Index: region.index };
    },
  }),
  route({
    method: ["GET", ...WRITE, "DELETE"],
    path: "/v1/volume/csi/:id{.+}",
    summary: "Refused: Drover has no CSI volumes",
    permission: allow.namespace("host-volume-read"),
    handle: refuseCsi,
  }),
];
