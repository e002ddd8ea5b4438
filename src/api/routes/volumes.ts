import * as z from "zod";
import { oneOf } from "../../model/job/blocks/fields.ts";
import { NO_CSI } from "../../model/job/volume-requests.ts";
import { Refusal } from "../../model/refusal.ts";
import type { VolumeReply } from "../../model/replies/volume.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { allocationListing } from "../reads/allocations.ts";
import { found } from "../reads/found.ts";
import { volumeClaimToWire, volumeStub, volumeToWire } from "../wire/volume.ts";

const optionalText = z.string().max(512).optional();

function matches(wanted: string | undefined, value: string): boolean {
  return wanted === undefined || wanted === value;
}

/** The region is asked first, so that the reply's index is no later than the volume that is read. */
async function readVolume({ access, region, store, param }: Call): Promise<VolumeReply> {
  const keys = await region.ask("volumeUsers", { id: param("id") });
  const volume = found(await store.get("volume", param("id")), "volume");
  const showsUsers = keys.length > 0 && access.rights.inNamespace(volume.namespace, "read-job");
  const { selection, present } = allocationListing(store, { keys });
  const Allocations = showsUsers ? await present(await store.all("allocation", selection)) : [];
  return { ...volumeToWire(volume), Allocations };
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
      const { keyPrefix: idPrefix = "" } = byIdPrefix(prefix);
      return listResponse(call, {
        kind: "volume",
        // Nomad's CLI lists both types, and there are none of the other.
        selection: { namespaces: type === "host" ? namespacesOf(call) : [] },
        keep: ({ record: { id, name, nodeId, pool } }) =>
          (id.startsWith(idPrefix) || name.startsWith(prefix)) && matches(node_id, nodeId) && matches(node_pool, pool),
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
    handle: readVolume,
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
        selection: { namespaces: namespacesOf(call), ...byIdPrefix(claim_id ?? prefix) },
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
