import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";

export const NODE_CREDENTIAL_PREFIX = "drover-node-";
export const JOIN_TOKEN_PREFIX = "drover-join-";

const SECRET_BYTES = 32;

export function newSecret(prefix: string): string {
  return prefix + bytesToHex(randomBytes(SECRET_BYTES));
}

/** Secrets are random and long, so a fast hash is enough. Looking one up by its hash leaks nothing through timing. */
export function hashOf(secret: string): string {
  return bytesToHex(sha256(utf8ToBytes(secret)));
}

/**
 * A node's id is the hash of a credential that its agent made. So only that agent can speak under the id, checking
 * that needs no storage, and a registration has no reply that must not be lost.
 */
export function nodeIdOf(credential: string): string {
  return hashOf(credential).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}
