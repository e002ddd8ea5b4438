import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { SPARE_PORT } from "../../src/agent/dns/messages.ts";
import { isRedirectLost, removeRedirect } from "../../src/agent/dns/resolver/redirect.ts";
import { temporaryFolder } from "../support/programs.ts";

/** It has two copies of every rule, and notes each deletion. */
const IPTABLES = `#!/bin/sh
verb=$4
shift 4
[ "$(grep -cxF -- "$*" "$0.deleted")" -lt 2 ] || exit 1
[ "$verb" = --check ] || echo "$*" >>"$0.deleted"
`;

test("every copy of a redirect is removed, even after the data directory", async () => {
  const folder = temporaryFolder();
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  writeFileSync(`${folder}/iptables`, IPTABLES, { mode: 0o755 });
  writeFileSync(`${folder}/iptables.deleted`, "");
  vi.stubEnv("PATH", `${folder}:/usr/bin:/bin`);
  const listener = { kind: "node", host: "127.64.0.1", port: SPARE_PORT } as const;
  expect(await isRedirectLost(listener)).toBe(false);
  removeRedirect(listener);
  expect(await isRedirectLost(listener)).toBe(true);
  expect(readFileSync(`${folder}/iptables.deleted`, "utf8").trim().split("\n")).toHaveLength(6);
});
