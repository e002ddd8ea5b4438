import type { Artifact } from "../../../model/job/job.ts";
import { type ArtifactSource, parseSource, takeOption } from "../source.ts";

const DEFAULT_REGION = "us-east-1";
const AMAZON_HOST = /^(?:(?<bucket>.+)\.)?s3(?:[.-]dualstack)?(?:[.-](?<region>[a-z\d-]+))?\.amazonaws\.com(?:\.cn)?$/;

/** A bucket, and how to be let in. */
export interface BucketAddress {
  /** With no slash at its end. */
  readonly url: string;
  readonly region: string;
  /** Null for a public bucket. They come from the job alone, and never from the machine. */
  readonly credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string } | null;
}

export interface S3Source {
  readonly bucket: BucketAddress;
  readonly key: string;
  /** "" for the latest. */
  readonly version: string;
  /** What to do with it, if the key is an object's. */
  readonly download: ArtifactSource;
}

function withScheme(source: string): string {
  const address = source.trim().replace(/^s3::/i, "");
  if (/^https?:\/\//i.test(address)) return address;
  const bare = address.replace(/^s3:\/\//i, "");
  if (/^[^/]*[.:]/.test(bare)) return `https://${bare}`;
  throw new Error("an S3 source names its host, as in BUCKET.s3.REGION.amazonaws.com/KEY");
}

function takeCredentials(url: URL): BucketAddress["credentials"] {
  // These may have a plus, and none has a space.
  const take = (name: string): string => takeOption(url, name).trim().replaceAll(" ", "+");
  const [accessKeyId, secretAccessKey, token] = [
    take("aws_access_key_id"),
    take("aws_access_key_secret"),
    take("aws_access_token"),
  ];
  if (!accessKeyId && !secretAccessKey && !token) return null;
  if (!accessKeyId || !secretAccessKey) throw new Error("give both aws_access_key_id and aws_access_key_secret");
  return { accessKeyId, secretAccessKey, sessionToken: token || undefined };
}

export function parseS3Source({ GetterSource, GetterOptions }: Artifact): S3Source {
  const download = parseSource(withScheme(GetterSource), GetterOptions);
  const { url } = download;
  const inHost = AMAZON_HOST.exec(url.hostname)?.groups ?? {};
  const region = takeOption(url, "region") || inHost.region || DEFAULT_REGION;
  const credentials = takeCredentials(url);
  const version = takeOption(url, "version");
  const [unknown] = url.searchParams.keys();
  if (unknown === "aws_profile") throw new Error("aws_profile is not supported: give the keys as options");
  if (unknown !== undefined) throw new Error(`an S3 source has no option "${unknown}"`);
  if (url.username !== "" || url.password !== "") throw new Error("give the keys as options, and not in the URL");

  const segments = url.pathname.slice(1).split("/");
  const name = inHost.bucket ?? segments.shift();
  if (!name) throw new Error("the source names no bucket");
  const bucket = { url: bucketUrl(url, name, inHost.bucket !== undefined), region, credentials };
  return { bucket, key: decodeURIComponent(segments.join("/")), version, download };
}

/** Amazon's certificates do not cover a host whose bucket has dots, so such a bucket goes in the path. */
function bucketUrl({ origin, protocol, host }: URL, name: string, isInHost: boolean): string {
  if (!isInHost) return `${origin}/${name}`;
  return name.includes(".") ? `${protocol}//${host.slice(name.length + 1)}/${name}` : origin;
}
