import { existsSync, writeFileSync } from "node:fs";
import { BlockList, isIPv6 } from "node:net";
import { join } from "node:path";
import { MIN_ROOT_SECRET_LENGTH } from "../../model/acl/credentials.ts";
import { Failure } from "../failure.ts";
import { readText } from "../files/input.ts";

const HOW = "Set DROVER_ROOT_SECRET, or give --root-secret-file";
const MARKER = "needs-root-secret";

/** From a file or the environment, and never from an argument, which every user of the machine can read. */
export async function readRootSecret(file: string | undefined): Promise<string | null> {
  const written = file === undefined ? process.env.DROVER_ROOT_SECRET : await readText(file);
  delete process.env.DROVER_ROOT_SECRET;
  if (written === undefined) return null;
  const secret = written.trim();
  if (secret.length >= MIN_ROOT_SECRET_LENGTH && /^[ -~]+$/.test(secret)) return secret;
  const rule = `one line of at least ${MIN_ROOT_SECRET_LENGTH} ASCII characters`;
  throw new Failure(`The root secret must be ${rule}. "openssl rand -hex 32" makes a good one.`);
}

export function checkBindAddress(address: string, rootSecret: string | null): void {
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  if (rootSecret !== null || loopback.check(address, isIPv6(address) ? "ipv6" : "ipv4")) return;
  throw new Failure(`Anyone who can reach ${address} could run commands on every node. ${HOW}, or bind to loopback.`);
}

/** A proxy may be in front of loopback, so a server that was closed once must not open because a variable was lost. */
export function keepClosed(dataDir: string, rootSecret: string | null): void {
  const marker = join(dataDir, MARKER);
  if (rootSecret !== null)
    writeFileSync(marker, "While this file exists, the server starts only with a root secret.\n");
  else if (existsSync(marker)) {
    throw new Failure(`This server has run with a root secret. ${HOW}. To run it without tokens, delete ${marker}.`);
  }
}
