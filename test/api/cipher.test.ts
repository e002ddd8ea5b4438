import { expect, test } from "vitest";
import { Cipher } from "../../src/api/keyring/cipher.ts";
import { keyIdOfSealed } from "../../src/model/keyring.ts";

const newCipher = async () =>
  new Cipher("k-1", await crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]));

test("a sealed value names its key, and opens only under that key and in its own place", async () => {
  const [cipher, place] = [await newCipher(), { kind: "variable", key: "a/b/c" }];
  const sealed = await cipher.seal(place, [["k", "v"]]);
  expect(keyIdOfSealed(sealed)).toBe("k-1");
  expect(await cipher.open(place, sealed)).toEqual([["k", "v"]]);
  expect(await cipher.seal(place, [["k", "v"]])).not.toBe(sealed);

  for (const other of [{ key: "a/b/d" }, { key: "z/b/c" }, { kind: "other" }]) {
    expect(await cipher.open({ ...place, ...other }, sealed)).toBeUndefined();
  }
  expect(await (await newCipher()).open(place, sealed)).toBeUndefined();
});
