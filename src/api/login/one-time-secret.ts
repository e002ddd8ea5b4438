// Only a token's hash is stored, yet an exchange must give its secret. So that waits encrypted under the one-time secret,
// of which again only a hash is stored.
import { CompactEncrypt, compactDecrypt } from "jose";

const HEADER = { alg: "dir", enc: "A256GCM" };

async function keyOf(oneTimeSecret: string): Promise<Uint8Array> {
  // The prefix keeps it apart from the hash that is stored.
  return new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`key:${oneTimeSecret}`)));
}

export async function sealUnder(oneTimeSecret: string, tokenSecret: string): Promise<string> {
  const plain = new TextEncoder().encode(tokenSecret);
  return new CompactEncrypt(plain).setProtectedHeader(HEADER).encrypt(await keyOf(oneTimeSecret));
}

export async function openWith(oneTimeSecret: string, sealed: string): Promise<string> {
  return new TextDecoder().decode((await compactDecrypt(sealed, await keyOf(oneTimeSecret))).plaintext);
}
