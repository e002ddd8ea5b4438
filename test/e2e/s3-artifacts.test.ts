import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { AwsClient } from "aws4fetch";
import { zipSync } from "fflate";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fetched } from "../agent/fetched.ts";
import { freePort } from "../support/free-port.ts";
import { Program, temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

const KEYS = { aws_access_key_id: "drover", aws_access_key_secret: "open+sesame/1" };
const ODD = "a b+c&d=é(1)%.txt";
const dir = temporaryFolder();
const admin = new AwsClient({
  accessKeyId: KEYS.aws_access_key_id,
  secretAccessKey: KEYS.aws_access_key_secret,
  service: "s3",
  region: "us-east-1",
});

let minio: Program;
let origin: string;
let firstVersion: string;

async function put(path: string, body?: string | Uint8Array) {
  const reply = await admin.fetch(`${origin}/${path}`, { method: "PUT", body });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

const source = (key: string) => `s3::${origin}/files/${key}`;

beforeAll(async () => {
  const address = `127.0.0.1:${await freePort()}`;
  origin = `http://${address}`;
  const env = {
    MINIO_ROOT_USER: KEYS.aws_access_key_id,
    MINIO_ROOT_PASSWORD: KEYS.aws_access_key_secret,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
    HOME: dir,
  };
  minio = new Program(["minio", "server", "--quiet", "--address", address, `${dir}/data`], { env });
  await until("the bucket is made", () => put("files"));
  await put("files?versioning", "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>");
  firstVersion = (await put("files/site/index", "old")).headers.get("x-amz-version-id") ?? "";
  await put("files/site/index", "new");
  await put(`files/site/deep/${encodeURIComponent(ODD)}`, "odd");
  await put("files/site-other", "other");
  await put("files/app.zip", zipSync({ "bin/run": Buffer.from("zipped") }));
  const open = {
    Effect: "Allow",
    Principal: { AWS: ["*"] },
    Action: ["s3:GetObject"],
    Resource: ["arn:aws:s3:::files/site-other"],
  };
  await put("files?policy", JSON.stringify({ Version: "2012-10-17", Statement: [open] }));
});
afterAll(async () => {
  await minio?.kill();
  rmSync(dir, { recursive: true });
});

test("an object, one of its versions, and an archive", async () => {
  const checksum = `sha256:${createHash("sha256").update("new").digest("hex")}`;
  expect(await fetched(source("site/index"), { ...KEYS, checksum })).toEqual({ index: "new" });
  expect(await fetched(source("site/index"), { ...KEYS, version: firstVersion }, { GetterMode: "file" })).toEqual({
    one: "old",
  });
  expect(await fetched(source(`site/deep/${encodeURIComponent(ODD)}`), KEYS)).toEqual({ [ODD]: "odd" });
  expect(await fetched(source("app.zip//bin?aws_access_key_id=drover&aws_access_key_secret=open+sesame/1"))).toEqual({
    run: "zipped",
  });
});

test.each(["site", "site/"])("the folder %s, without the object whose name begins like it", async (key) => {
  expect(await fetched(source(key), KEYS)).toEqual({ index: "new", [`deep/${ODD}`]: "odd" });
});

test("a public object needs no keys, and the machine's are never used", async () => {
  expect(await fetched(source("site-other"))).toEqual({ "site-other": "other" });
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: KEYS.aws_access_key_id,
    AWS_SECRET_ACCESS_KEY: KEYS.aws_access_key_secret,
  });
  await expect(fetched(source("site/index"))).rejects.toThrow("403");
});

test.each([
  ["site/index", { aws_access_key_secret: "wrong" }, {}, "403"],
  ["absent", {}, {}, 'no object or folder "absent"'],
  ["site/index", { checksum: `md5:${"0".repeat(32)}` }, {}, "checksums did not match"],
  ["site/", { version: "1" }, {}, "a folder takes no"],
  ["site", {}, { maxDownloadBytes: 5 }, "larger than the limit"],
  ["site", {}, { maxEntries: 1 }, "more than 1 entries"],
])("%s with %j and the limits %j fails", async (key, options, limits, message) => {
  await expect(fetched(source(key), { ...KEYS, ...options }, { limits })).rejects.toThrow(message);
});
