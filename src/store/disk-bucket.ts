/** R2 deletes at most this many keys in a call. */
const KEYS_PER_DELETE = 1000;
/** R2's code for an upload that it does not have. */
const NO_SUCH_UPLOAD = "(10024)";

export interface Upload {
  readonly allocId: string;
  /** Empty if the allocation's node sends the disk. */
  readonly restoreId: string;
  readonly uploadId: string;
}

export interface NotedUpload extends Upload {
  readonly activeAtMs: number;
}

/**
 * One region's disks in R2. A Worker cannot list the uploads that are open, so each is noted as an empty object.
 * Without that nothing could drop its parts, which local R2 keeps for ever and Cloudflare's for a week.
 */
export class DiskBucket {
  readonly #bucket: R2Bucket;
  readonly #disks: string;
  readonly #notes: string;

  constructor(bucket: R2Bucket, regionName: string) {
    this.#bucket = bucket;
    this.#disks = `disks/${regionName}/`;
    this.#notes = `uploads/${regionName}/`;
  }

  keyOf(allocId: string): string {
    return this.#disks + allocId;
  }

  /** The allocations whose disks are stored whole, a page at a time. */
  async *stored(): AsyncGenerator<string[]> {
    for await (const page of this.#list(this.#disks)) yield page.map(({ key }) => key.slice(this.#disks.length));
  }

  async delete(allocIds: readonly string[]): Promise<void> {
    const keys = allocIds.map((id) => this.keyOf(id));
    while (keys.length > 0) await this.#bucket.delete(keys.splice(0, KEYS_PER_DELETE));
  }

  /** The noted uploads of one allocation's disk, or of all. */
  async uploads(ofAllocId?: string): Promise<NotedUpload[]> {
    const found: NotedUpload[] = [];
    for await (const page of this.#list(ofAllocId ? `${this.#notes}${ofAllocId}/` : this.#notes)) {
      for (const { key, uploaded } of page) {
        const [allocId = "", restoreId = "", ...rest] = key.slice(this.#notes.length).split("/");
        found.push({ allocId, restoreId, uploadId: rest.join("/"), activeAtMs: uploaded.getTime() });
      }
    }
    return found;
  }

  async begin(allocId: string, restoreId: string): Promise<Upload> {
    const { uploadId } = await this.#bucket.createMultipartUpload(this.keyOf(allocId));
    const upload = { allocId, restoreId, uploadId };
    await this.#note(upload);
    return upload;
  }

  async addPart(upload: Upload, number: number, body: ReadableStream | ArrayBuffer): Promise<R2UploadedPart> {
    const part = await this.#resume(upload).uploadPart(number, body);
    await this.#note(upload);
    return part;
  }

  /** A restore's note stays, as no record speaks for its disk until the restore is committed. */
  async complete(upload: Upload, parts: R2UploadedPart[]): Promise<void> {
    await this.#resume(upload).complete(parts);
    if (upload.restoreId === "") await this.forget(upload);
  }

  /** Drops the parts, unless the upload was completed. */
  async abort(upload: Upload): Promise<void> {
    try {
      await this.#resume(upload).abort();
    } catch (error) {
      if (!String(error).endsWith(NO_SUCH_UPLOAD)) throw error;
    }
  }

  forget(upload: Upload): Promise<void> {
    return this.#bucket.delete(this.#noteKey(upload));
  }

  #resume({ allocId, uploadId }: Upload): R2MultipartUpload {
    return this.#bucket.resumeMultipartUpload(this.keyOf(allocId), uploadId);
  }

  #noteKey({ allocId, restoreId, uploadId }: Upload): string {
    return `${this.#notes}${allocId}/${restoreId}/${uploadId}`;
  }

  async #note(upload: Upload): Promise<void> {
    await this.#bucket.put(this.#noteKey(upload), "");
  }

  async *#list(prefix: string): AsyncGenerator<R2Object[]> {
    let cursor: string | undefined;
    do {
      const page = await this.#bucket.list({ prefix, cursor });
      yield page.objects;
      cursor = page.truncated ? page.cursor : undefined;
    } while (cursor !== undefined);
  }
}
