import { md5, sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha512 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";
import { hashSync } from "bcryptjs";
import { quote, ValueError, ValueLimitError } from "../error.ts";
import type { CallContext, HclFunction } from "../evaluation/scope.ts";
import { MAX_BCRYPT_COST } from "../limits.ts";
import { asInteger, asString, type Value } from "../values/value.ts";
import { type FunctionTable, fixed } from "./define.ts";
import { utf8Bytes } from "./encodings.ts";

const DEFAULT_BCRYPT_COST = 10;
const STEPS_PER_BCRYPT_ROUND = 50;

/** From RFC 4122, appendix C. */
const UUID_NAMESPACES = new Map([
  ["dns", "6ba7b810-9dad-11d1-80b4-00c04fd430c8"],
  ["url", "6ba7b811-9dad-11d1-80b4-00c04fd430c8"],
  ["oid", "6ba7b812-9dad-11d1-80b4-00c04fd430c8"],
  ["x500", "6ba7b814-9dad-11d1-80b4-00c04fd430c8"],
]);

export const CRYPTO_FUNCTIONS: FunctionTable = {
  bcrypt: fixed([asString, asCost], bcrypt, 1),
  md5: hexDigest(md5),
  sha1: hexDigest(sha1),
  sha256: hexDigest(sha256),
  sha512: hexDigest(sha512),
  uuidv4: fixed([], () => crypto.randomUUID()),
  uuidv5: fixed([asString, asString], nameBasedUuid),
};

function hexDigest(hash: (bytes: Uint8Array) => Uint8Array): HclFunction {
  return fixed([asString], (text) => bytesToHex(hash(utf8Bytes(text))));
}

/** As in Go, a cost too low to be safe means the default. */
function asCost(value: Value): number {
  const cost = asInteger(value ?? 0);
  return cost < 4 ? DEFAULT_BCRYPT_COST : cost;
}

function bcrypt(text: string, cost: number, { budget }: CallContext): string {
  if (cost > MAX_BCRYPT_COST) throw new ValueLimitError(`The cost is above the limit of ${MAX_BCRYPT_COST}.`);
  budget.spend(2 ** cost * STEPS_PER_BCRYPT_ROUND);
  return hashSync(text, cost);
}

function nameBasedUuid(namespace: string, name: string): string {
  const hex = (UUID_NAMESPACES.get(namespace) ?? namespace).replaceAll("-", "");
  if (!/^[0-9a-f]{32}$/i.test(hex)) {
    throw new ValueError(`The namespace is "dns", "url", "oid", "x500" or a UUID, not ${quote(namespace)}.`);
  }
  const bytes = sha1(concatBytes(hexToBytes(hex), utf8Bytes(name))).slice(0, 16);
  bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x50;
  bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
  return bytesToHex(bytes).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
