import { expect, test } from "vitest";
import { parseGitSource } from "../../src/agent/artifact/git/source.ts";
import { parseS3Source } from "../../src/agent/artifact/s3/source.ts";
import { getterOf } from "../../src/model/job/getters.ts";

// Sources are only read here. Nothing is fetched.
const artifact = (GetterSource: string, GetterOptions = {}) => ({ GetterSource, GetterOptions }) as never;

test.each([
  ["github.com/org/app", { remote: "https://github.com/org/app.git", subfolder: "" }],
  [
    "github.com/org/app.git/docs?ref=v1+x",
    { remote: "https://github.com/org/app.git", subfolder: "docs", ref: "v1+x" },
  ],
  ["gitlab.com/org/team/app//docs", { remote: "https://gitlab.com/org/team/app", subfolder: "docs" }],
  ["git@example.com:org/app.git//a/b?depth=1", { remote: "git@example.com:org/app.git", subfolder: "a/b", depth: 1 }],
  ["git::ssh://git@example.com:2222/app", { remote: "ssh://git@example.com:2222/app" }],
  [
    "git::https://me:p%40ss@example.com/app",
    { remote: "https://example.com/app", login: { user: "me", password: "p@ss" } },
  ],
])("git: %s", (source, parts) => {
  expect(getterOf(source)).toBe("git");
  expect(parseGitSource(artifact(source))).toMatchObject(parts);
});

test.each([
  ["git::ext::true", {}, "needs a URL"],
  ["git::file:///srv/app", {}, "needs a URL"],
  ["git::/srv/app", {}, "needs a URL"],
  ["git::--version", {}, "needs a URL"],
  ["git::ssh://-v/app", {}, "needs a URL"],
  ["git@-v:app", {}, "needs a URL"],
  ["git::ssh://%2Dv@example.com/app", {}, "name a user"],
  ["github.com/org/app", { ref: "--force" }, "not the name of a branch"],
  ["github.com/org/app", { ref: "a:b" }, "not the name of a branch"],
  ["github.com/org/app", { depth: "-1" }, "whole number"],
  ["github.com/org/app", { sshkey: "plain" }, "private key in base64"],
  ["github.com/org/app", { checksum: "md5:0" }, 'not "checksum"'],
])("git: %s with %j is refused", (source, options, message) => {
  expect(() => parseGitSource(artifact(source, options))).toThrow(message);
});

test.each([
  ["s3::https://s3.amazonaws.com/b/k", "https://s3.amazonaws.com/b", "us-east-1"],
  ["s3::https://s3-eu-west-1.amazonaws.com/b/k", "https://s3-eu-west-1.amazonaws.com/b", "eu-west-1"],
  ["b.s3.amazonaws.com/k", "https://b.s3.amazonaws.com", "us-east-1"],
  ["s3://b.s3-us-west-2.amazonaws.com/k", "https://b.s3-us-west-2.amazonaws.com", "us-west-2"],
  ["a.b.s3.eu-west-1.amazonaws.com/k", "https://s3.eu-west-1.amazonaws.com/a.b", "eu-west-1"],
  ["s3::http://127.0.0.1:9000/b/k?region=home", "http://127.0.0.1:9000/b", "home"],
])("S3: %s", (source, url, region) => {
  expect(getterOf(source)).toBe("s3");
  expect(parseS3Source(artifact(source))).toMatchObject({ bucket: { url, region, credentials: null }, key: "k" });
});

test.each([
  ["s3://b/k", {}, "names its host"],
  ["s3.amazonaws.com/", {}, "no bucket"],
  ["b.s3.amazonaws.com/k", { aws_profile: "default" }, "aws_profile is not supported"],
  ["b.s3.amazonaws.com/k", { aws_access_key_id: "a" }, "give both"],
])("S3: %s with %j is refused", (source, options, message) => {
  expect(() => parseS3Source(artifact(source, options))).toThrow(message);
});
