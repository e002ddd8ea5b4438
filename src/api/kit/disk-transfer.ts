import { z } from "zod";
import {
  DISK_PART_BYTES,
  DISK_SIZE_HEADER,
  type DiskPart,
  type DiskUpload,
  MAX_DISK_PARTS,
} from "../../model/protocol/disks.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Permission } from "../auth/permission.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";
import { checked } from "./input.ts";
import { type Call, type Route, route } from "./route.ts";

/** A local workerd answers nobody else while it streams to a reader that keeps up, so each reply is short. */
const DOWNLOAD_PIECE_BYTES = 8 * 1024 * 1024;

const uploadQuery = z.object({ upload: z.string().max(2048) });
const partNumber = z.coerce.number().int().min(1).max(MAX_DISK_PARTS);

/** R2's errors end in a code. These say that the upload or its parts are not as the request claims. */
const CALLERS_FAULT = /\(100(11|24|25|48)\)$/;

function blameCaller(error: Error): never {
  throw CALLERS_FAULT.test(error.message) ? new Refusal(400, error.message) : error;
}

/** R2 calls the completion of an unknown upload an internal error. Beginning again mends a true one too. */
function blameUpload(error: Error): never {
  if (!error.message.endsWith("(10001)")) blameCaller(error);
  throw new Refusal(409, "the upload is unknown, or cannot be completed; begin it again");
}

function diskKeyOf({ region, param }: Call): string {
  return `disks/${region.name}/${checked(z.guid(), param("allocId"), "allocation id")}`;
}

export interface DiskEndpoint {
  /** It has an `:allocId`. */
  readonly path: string;
  /** What the summaries call the disk. */
  readonly subject: string;
  readonly permission: Permission;
}

/** The three routes by which a disk goes to R2 in parts. `check` refuses a disk that is not wanted. */
export function diskUploadRoutes(
  { path, subject, permission }: DiskEndpoint,
  check: (call: Call) => Promise<void>,
): Route[] {
  async function keyOf(call: Call): Promise<string> {
    const key = diskKeyOf(call);
    await check(call);
    return key;
  }

  return [
    route({
      method: "POST",
      path: `${path}/uploads`,
      summary: `Begin the upload of ${subject}`,
      permission,
      async handle(call): Promise<DiskUpload> {
        const { uploadId } = await call.env.DISKS.createMultipartUpload(await keyOf(call));
        return { uploadId };
      },
    }),
    route({
      method: "PUT",
      path: `${path}/parts/:number`,
      summary: `Upload one part of ${subject}`,
      permission,
      query: uploadQuery,
      async handle(call): Promise<DiskPart> {
        const { body, headers } = call.request;
        const number = checked(partNumber, call.param("number"), "part number");
        if (body === null || !headers.has("Content-Length")) throw new Refusal(400, "a part needs a Content-Length");
        if (Number(headers.get("Content-Length")) > DISK_PART_BYTES) {
          throw new Refusal(413, `a part is larger than the limit of ${DISK_PART_BYTES} bytes`);
        }
        const upload = call.env.DISKS.resumeMultipartUpload(await keyOf(call), call.query.upload);
        return upload.uploadPart(number, body).catch(blameCaller);
      },
    }),
    route({
      method: "POST",
      path: `${path}/complete`,
      summary: `Finish the upload of ${subject}`,
      permission,
      query: uploadQuery,
      body: z.object({
        parts: z
          .array(z.object({ partNumber, etag: z.string().max(512) }))
          .min(1)
          .max(MAX_DISK_PARTS),
      }),
      maxBodyBytes: MAX_LARGE_BODY_BYTES,
      async handle(call): Promise<object> {
        const upload = call.env.DISKS.resumeMultipartUpload(await keyOf(call), call.query.upload);
        await upload.complete(call.body.parts).catch(blameUpload);
        return {};
      },
    }),
  ];
}

export function diskDownloadRoute({ path, subject, permission }: DiskEndpoint): Route {
  return route({
    method: "GET",
    path,
    summary: `Download a piece of ${subject}`,
    permission,
    query: z.object({ offset: z.coerce.number().int().min(0).default(0) }),
    async handle(call): Promise<Response> {
      const { offset } = call.query;
      const stored = await call.env.DISKS.head(diskKeyOf(call));
      if (stored === null) throw new Refusal(404, "disk not found");
      if (offset >= stored.size) throw new Refusal(400, "invalid query: offset: is past the end");
      const length = Math.min(DOWNLOAD_PIECE_BYTES, stored.size - offset);
      const object = await call.env.DISKS.get(stored.key, { range: { offset, length } });
      if (object === null) throw new Refusal(404, "disk not found");
      const headers = { "Content-Type": "application/octet-stream", [DISK_SIZE_HEADER]: `${stored.size}` };
      return new Response(object.body, { headers });
    },
  });
}
