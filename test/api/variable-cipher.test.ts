import { expect, test } from "vitest";
import { VariableCipher } from "../../src/api/keyring/variable-cipher.ts";

const newCipher = async () =>
  new VariableCipher(await crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]));

test("sealed items open only under their own key, namespace and path", async () => {
  const [cipher, address] = [await newCipher(), { namespace: "a", path: "b/c" }];
  const sealed = await cipher.seal(address, [["k", "v"]]);
  expect(await cipher.open(address, sealed)).toEqual([["k", "v"]]);
  expect(await cipher.seal(address, [["k", "v"]])).not.toBe(sealed);

  await expect(cipher.open({ ...address, path: "b/d" }, sealed)).rejects.toThrow("cannot be decrypted");
  await expect(cipher.open({ ...address, namespace: "z" }, sealed)).rejects.toThrow("cannot be decrypted");
  await expect((await newCipher()).open(address, sealed)).rejects.toThrow("cannot be decrypted");
});
