import { z } from "zod";
import {
  DISK_PART_BYTES,
  DISK_SIZE_HEADER,
  type DiskPart,
  type DiskUpload,
  diskRoute,
  MAX_DISK_PARTS,
} from "../../model/protocol/disks.ts";
import { Refusal } from "../../model/refusal.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import type { Permission } from "../auth/permission.ts";
import { checked } from "../kit/input.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";

const DISK = diskRoute(":nodeId", ":allocId");

/** A local workerd answers nobody else while it streams to a reader that keeps up, so each reply is short. */
const DOWNLOAD_PIECE_BYTES = 8 * 1024 * 1024;

const uploadQuery = z.object({ upload: z.string().max(2048) });
const partNumber = z.coerce.number().int().min(1).max(MAX_DISK_PARTS);

/** R2's errors end in a code. These say that the upload or its parts are not as the request claims. */
const CALLERS_FAULT = /\(100(11|24|25|48)\)$/;

function keyOf({ region, param }: Call): string {
  return `disks/${region.name}/${checked(z.guid(), param("allocId"), "allocation id")}`;
}

/** Only a disk that the region waits for is taken, as it would never delete any other. */
async function uploadKeyOf(call: Call): Promise<string> {
  const key = keyOf(call);
  const alloc = await call.store.get("allocation", call.param("allocId"));
  if (alloc?.nodeId !== call.param("nodeId")) throw new Refusal(404, "alloc not found");
  if (alloc.upload !== "wanted") throw new Refusal(409, "nothing waits for this allocation's disk");
  return key;
}

const receiver: Permission = {
  needs: "an allocation on that node which waits for this disk",
  async allows({ store, param }): Promise<boolean> {
    const fields = { desired: "run", "$.disk.allocId": param("allocId"), "$.disk.via": "download" };
    return (await store.first("allocation", { nodeId: param("nodeId"), fields }, 1)).length > 0;
  },
};

function blameCaller(error: Error): never {
  throw CALLERS_FAULT.test(error.message) ? new Refusal(400, error.message) : error;
}

export const diskRoutes: Route[] = [
  route({
    method: "POST",
    path: `${DISK}/uploads`,
    summary: "Begin the upload of a migrating disk",
    permission: allowNode.member,
    async handle(call): Promise<DiskUpload> {
      const { uploadId } = await call.env.DISKS.createMultipartUpload(await uploadKeyOf(call));
      return { uploadId };
    },
  }),
  route({
    method: "PUT",
    path: `${DISK}/parts/:number`,
    summary: "Upload one part of a migrating disk",
    permission: allowNode.member,
    query: uploadQuery,
    async handle(call): Promise<DiskPart> {
      const { body, headers } = call.request;
      const number = checked(partNumber, call.param("number"), "part number");
      if (body === null || !headers.has("Content-Length")) throw new Refusal(400, "a part needs a Content-Length");
      if (Number(headers.get("Content-Length")) > DISK_PART_BYTES) {
        throw new Refusal(413, `a part is larger than the limit of ${DISK_PART_BYTES} bytes`);
      }
      const upload = call.env.DISKS.resumeMultipartUpload(await uploadKeyOf(call), call.query.upload);
      return upload.uploadPart(number, body).catch(blameCaller);
    },
  }),
  route({
    method: "POST",
    path: `${DISK}/complete`,
    summary: "Finish the upload of a migrating disk",
    permission: allowNode.member,
    query: uploadQuery,
    body: z.object({
      parts: z
        .array(z.object({ partNumber, etag: z.string().max(512) }))
        .min(1)
        .max(MAX_DISK_PARTS),
    }),
    maxBodyBytes: MAX_LARGE_BODY_BYTES,
    async handle(call): Promise<object> {
      const upload = call.env.DISKS.resumeMultipartUpload(await uploadKeyOf(call), call.query.upload);
      await upload.complete(call.body.parts).catch(blameCaller);
      return {};
    },
  }),
  route({
    method: "GET",
    path: DISK,
    summary: "Download a migrating disk",
    permission: allow.both(allowNode.member, receiver),
    query: z.object({ offset: z.coerce.number().int().min(0).default(0) }),
    async handle(call): Promise<Response> {
      const { offset } = call.query;
      const stored = await call.env.DISKS.head(keyOf(call));
      if (stored === null) throw new Refusal(404, "disk not found");
      if (offset >= stored.size) throw new Refusal(400, "invalid query: offset: is past the end");
      const length = Math.min(DOWNLOAD_PIECE_BYTES, stored.size - offset);
      const object = await call.env.DISKS.get(stored.key, { range: { offset, length } });
      if (object === null) throw new Refusal(404, "disk not found");
      const headers = { "Content-Type": "application/octet-stream", [DISK_SIZE_HEADER]: `${stored.size}` };
      return new Response(object.body, { headers });
    },
  }),
];
