import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { AwsV4Signer } from "aws4fetch";
import { BadResponse, type GetOptions, httpGet } from "../http-get.ts";
import { ByteLimit } from "../limits.ts";
import type { BucketAddress } from "./source.ts";

/** A page has 1,000 keys of up to 1 KiB, each byte of which may take three. */
const MAX_LISTING_BYTES = 8 * 2 ** 20;
const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The texts of all elements of that name. A listing has no attributes on those, and no markup in them. */
function textsOf(xml: string, element: string): string[] {
  const character = (entity: string, name: string): string =>
    name.startsWith("#") ? String.fromCodePoint(Number(`0${name.slice(1)}`)) : (ENTITIES[name] ?? entity);
  const found = xml.matchAll(new RegExp(`<${element}>([^<]*)</${element}>`, "g"));
  return Array.from(found, ([, content = ""]) => content.replace(/&(#?\w+);/g, character));
}

export class Bucket {
  readonly #address: BucketAddress;
  readonly #options: GetOptions;

  constructor(address: BucketAddress, options: GetOptions) {
    this.#address = address;
    this.#options = options;
  }

  open(key: string, version = ""): Promise<IncomingMessage> {
    return this.#get(key, version === "" ? {} : { versionId: version });
  }

  async *keysUnder(prefix: string): AsyncGenerator<string> {
    let token: string | undefined;
    do {
      const query = { "list-type": "2", "encoding-type": "url", prefix, ...(token && { "continuation-token": token }) };
      const page = await pipeline(
        await this.#get("", query),
        new ByteLimit("a listing", MAX_LISTING_BYTES).meter(),
        text,
      );
      const isEncoded = textsOf(page, "EncodingType").includes("url");
      const keys = textsOf(page, "Key");
      for (const key of keys) yield isEncoded ? decodeURIComponent(key.replaceAll("+", " ")) : key;
      const [next] = textsOf(page, "NextContinuationToken");
      if (next && next === token) throw new Error("the server's listing never ends");
      token = next;
    } while (token);
  }

  async #get(key: string, query: Record<string, string>): Promise<IncomingMessage> {
    const { url: base, region, credentials } = this.#address;
    const url = new URL(`${base}/${key.split("/").map(encodeURIComponent).join("/")}`);
    url.search = new URLSearchParams(query).toString().replaceAll("+", "%20");
    const signed =
      credentials && (await new AwsV4Signer({ url: url.href, service: "s3", region, ...credentials }).sign());
    const headers = Object.fromEntries(signed?.headers ?? []);
    try {
      return await httpGet(url, url.origin, { ...this.#options, headers });
    } catch (error) {
      const actual = error instanceof BadResponse ? error.reply.headers["x-amz-bucket-region"] : undefined;
      throw actual && actual !== region ? new Error(`the bucket is in region ${actual}, and not in ${region}`) : error;
    }
  }
}
