import * as z from "zod";
import {
  DISK_NOT_FOUND,
  DISK_PART_BYTES,
  DISK_SIZE_HEADER,
  MAX_DISK_PARTS,
  NO_ROOM_STATUS,
} from "../../model/protocol/disks.ts";
import { Refusal } from "../../model/refusal.ts";
import type { DiskPart, DiskUpload } from "../../model/replies/transfers.ts";
import { bucketOf } from "../../store/databases.ts";
import { DiskBucket, type Upload } from "../../store/disk-bucket.ts";
import type { Permission } from "../auth/permission.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";
import { checked } from "./input.ts";
import type { JsonResponse } from "./json-response.ts";
import { insteadOfJson } from "./json-response.ts";
import { type Call, type Route, route } from "./route.ts";
import { plainText } from "./serve.ts";
import { withRoom } from "./storage-room.ts";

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

function allocIdOf({ param }: Call): string {
  return checked(z.guid(), param("allocId"), "allocation id");
}

function disksOf({ env, region }: Call): DiskBucket {
  return new DiskBucket(bucketOf(env, region.name), region.name);
}

type NoRoom = JsonResponse<never>;

function noRoom(reason: string): NoRoom {
  return insteadOfJson(plainText(NO_ROOM_STATUS, `no space left on the server for this disk: ${reason}`));
}

/** A sender that begins again has lost its earlier upload. A node and a restore leave each other's alone. */
async function begin(call: Call, { allocId, restoreId }: Omit<Upload, "uploadId">): Promise<DiskUpload | NoRoom> {
  const bucket = disksOf(call);
  const earlier = await bucket.uploads(allocId);
  const ofRestores = earlier.filter((upload) => upload.restoreId !== "");
  if (restoreId !== "") {
    for (const upload of ofRestores) await bucket.abort(upload);
  } else {
    for (const upload of earlier.filter((each) => each.restoreId === "")) {
      await bucket.abort(upload);
      await bucket.forget(upload);
    }
    // One may have been completed without the node hearing of it, and would take the room of this one.
    if (ofRestores.length === 0) await bucket.delete([allocId]);
  }
  const create = async (): Promise<DiskUpload> => ({ uploadId: (await bucket.begin(allocId, restoreId)).uploadId });
  return withRoom<DiskUpload | NoRoom>(call.env, 0, create, async (reason) => noRoom(reason));
}

/** An upload that does not fit is dropped at once, which leaves its room to the others. */
function addPart(call: Call, upload: Upload, number: number, part: PartBody): Promise<DiskPart | NoRoom> {
  const bucket = disksOf(call);
  const store = (): Promise<DiskPart> => bucket.addPart(upload, number, part.body).catch(blameCaller);
  const adding = withRoom<DiskPart | NoRoom>(call.env, part.bytes, store, async (reason) => {
    await bucket.abort(upload).catch(blameUpload);
    return noRoom(reason);
  });
  // A sender that goes away now must not break the write off either.
  call.waitUntil(adding.catch(() => {}));
  return adding;
}

interface PartBody {
  readonly body: ReadableStream | ArrayBuffer;
  readonly bytes: number;
}

/**
 * Local R2 keeps the nameless file of a write that broke off, so it is given only parts that have arrived whole.
 * On Cloudflare they are streamed, as a few would fill a Worker's memory.
 */
async function partBodyOf({ request, env }: Call): Promise<PartBody> {
  const { body, headers } = request;
  if (body === null || !headers.has("Content-Length")) throw new Refusal(400, "a part needs a Content-Length");
  const bytes = Number(headers.get("Content-Length"));
  if (bytes > DISK_PART_BYTES) throw new Refusal(413, `a part is larger than the limit of ${DISK_PART_BYTES} bytes`);
  if (env.DISK_ROOM === undefined) return { body, bytes };
  try {
    return { body: await request.arrayBuffer(), bytes };
  } catch {
    throw new Refusal(400, "the part broke off");
  }
}

export interface DiskEndpoint<Path> {
  /** It has an `:allocId`. A restore's also has the restore's `:id`. */
  readonly path: Path;
  /** What the summaries call the disk. */
  readonly subject: string;
  readonly permission: Permission;
}

type NodeDiskPath = "/drover/v1/agent/:nodeId/disks/:allocId";
type UploadPath = NodeDiskPath | "/drover/v1/restores/:id/disks/:allocId";
type DownloadPath = NodeDiskPath | "/drover/v1/snapshots/disks/:allocId";

/** The three routes by which a disk goes to R2 in parts. `check` refuses a disk that is not wanted. */
export function diskUploadRoutes(
  { path, subject, permission }: DiskEndpoint<UploadPath>,
  check: (call: Call) => Promise<void>,
): Route[] {
  async function diskOf(call: Call): Promise<Omit<Upload, "uploadId">> {
    const allocId = allocIdOf(call);
    await check(call);
    return { allocId, restoreId: call.param("id") };
  }

  return [
    route({
      method: "POST",
      path: `${path}/uploads`,
      summary: `Begin the upload of ${subject}`,
      permission,
      handle: async (call) => begin(call, await diskOf(call)),
    }),
    route({
      method: "PUT",
      path: `${path}/parts/:number`,
      summary: `Upload one part of ${subject}`,
      streamsBody: true,
      permission,
      query: uploadQuery,
      async handle(call): Promise<DiskPart | NoRoom> {
        const number = checked(partNumber, call.param("number"), "part number");
        const part = await partBodyOf(call);
        return addPart(call, { ...(await diskOf(call)), uploadId: call.query.upload }, number, part);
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
      async handle(call) {
        const upload = { ...(await diskOf(call)), uploadId: call.query.upload };
        await disksOf(call).complete(upload, call.body.parts).catch(blameUpload);
        return {};
      },
    }),
  ];
}

export function diskDownloadRoute({ path, subject, permission }: DiskEndpoint<DownloadPath>): Route {
  return route({
    method: "GET",
    path,
    summary: `Download a piece of ${subject}`,
    permission,
    query: z.object({ offset: z.coerce.number().int().min(0).default(0) }),
    async handle(call): Promise<Response> {
      const { offset } = call.query;
      const stored = await bucketOf(call.env, call.region.name).head(disksOf(call).keyOf(allocIdOf(call)));
      if (stored === null) throw new Refusal(404, DISK_NOT_FOUND);
      if (offset >= stored.size) throw new Refusal(400, "invalid query: offset: is past the end");
      const length = Math.min(DOWNLOAD_PIECE_BYTES, stored.size - offset);
      const object = await bucketOf(call.env, call.region.name).get(stored.key, { range: { offset, length } });
      if (object === null) throw new Refusal(404, DISK_NOT_FOUND);
      const headers = { "Content-Type": "application/octet-stream", [DISK_SIZE_HEADER]: `${stored.size}` };
      return new Response(object.body, { headers });
    },
  });
}
