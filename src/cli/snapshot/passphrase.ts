import { Failure } from "../failure.ts";
import { inputName, markedEncoding, readInput } from "../files/input.ts";
import { askHidden } from "../terminal/hidden-input.ts";

// No option takes the passphrase itself, as every user of the machine can read a command's arguments.

export const PASSPHRASE_VARIABLE = "DROVER_SNAPSHOT_PASSPHRASE";

export interface PassphraseOptions {
  passphraseFile?: string;
}

export function isPassphraseGiven({ passphraseFile }: PassphraseOptions): boolean {
  return passphraseFile !== undefined || process.env[PASSPHRASE_VARIABLE] !== undefined;
}

/** Null if none is given, and there is no terminal to ask on. */
export async function passphraseToSave(options: PassphraseOptions): Promise<string | null> {
  if (isPassphraseGiven(options)) return givenPassphrase(options);
  if (!process.stdin.isTTY) return null;

  const [passphrase, again] = await askHidden(["Passphrase to encrypt the snapshot with:", "The same again:"]);
  if (passphrase !== again) throw new Failure("The two passphrases differ. Nothing was saved.");
  if (!passphrase) throw new Failure("The passphrase is empty. To save a snapshot without one, add --no-encrypt.");
  return passphrase;
}

export async function passphraseToOpen(file: string, options: PassphraseOptions): Promise<string> {
  if (isPassphraseGiven(options)) return givenPassphrase(options);
  if (!process.stdin.isTTY) {
    throw new Failure(`${file} is encrypted. Give its passphrase with --passphrase-file or ${PASSPHRASE_VARIABLE}.`);
  }
  const [passphrase = ""] = await askHidden(["The snapshot's passphrase:"]);
  return passphrase;
}

async function givenPassphrase({ passphraseFile }: PassphraseOptions): Promise<string> {
  if (passphraseFile === undefined) return onlyLine(process.env[PASSPHRASE_VARIABLE] ?? "", PASSPHRASE_VARIABLE);
  const source = inputName(passphraseFile);
  return onlyLine(decoded(await readInput(passphraseFile), source), source);
}

function decoded(bytes: Buffer, source: string): string {
  try {
    return new TextDecoder(markedEncoding(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Failure(`The passphrase in ${source} is not text.`);
  }
}

/** What could be typed at the prompt. An empty one is most likely a secret that failed to arrive. */
function onlyLine(text: string, source: string): string {
  const [line, ...others] = text
    .replace(/^\uFEFF/, "")
    .split(/[\r\n]/)
    .filter((each) => each !== "");
  if (line === undefined) throw new Failure(`The passphrase in ${source} is empty.`);
  if (others.length > 0) throw new Failure(`The passphrase in ${source} must be one line.`);
  return line;
}
