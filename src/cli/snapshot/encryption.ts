import { Readable } from "node:stream";

// An encrypted snapshot is the plain file inside age's format (age-encryption.org/v1), so the `age` program opens it too.

const FIRST_LINE = "age-encryption.org/v1\n";
/** Far more than the header of a file with a passphrase, which has one stanza. */
export const HEADER_BYTES = 4096;

/** Only a command that meets encryption pays for loading it. */
const age = (): Promise<typeof import("age-encryption")> => import("age-encryption");

export function isEncrypted(start: Buffer): boolean {
  return start.toString("latin1").startsWith(FIRST_LINE);
}

export async function* encrypted(bytes: AsyncIterable<Uint8Array>, passphrase: string): AsyncGenerator<Uint8Array> {
  const encrypter = new (await age()).Encrypter();
  encrypter.setPassphrase(passphrase);
  yield* await encrypter.encrypt(webStreamOf(bytes));
}

/** Gives the key that the passphrase guards. That is slow on purpose, so it is done once, however often a file is read. */
export async function fileKeyOf(start: Buffer, passphrase: string): Promise<Uint8Array> {
  const decrypter = new (await age()).Decrypter();
  decrypter.addPassphrase(passphrase);
  try {
    return await decrypter.decryptHeader(start);
  } catch (error) {
    const { message } = error as Error;
    if (message.startsWith("no identity matched")) throw new Error("the passphrase does not open it");
    throw new Error(`its header was cut short or altered (${message})`);
  }
}

/** Every piece is authenticated before it is given, and so is the end. */
export async function* decrypted(bytes: AsyncIterable<Uint8Array>, fileKey: Uint8Array): AsyncGenerator<Uint8Array> {
  const decrypter = new (await age()).Decrypter();
  decrypter.addIdentity({ unwrapFileKey: () => fileKey });
  try {
    yield* await decrypter.decrypt(webStreamOf(bytes));
  } catch (error) {
    throw new Error(`it was cut short or altered (${(error as Error).message})`);
  }
}

function webStreamOf(bytes: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  return Readable.toWeb(Readable.from(bytes, { highWaterMark: 1 })) as ReadableStream<Uint8Array>;
}
