import { Failure } from "../failure.ts";
import { inputName, markedEncoding, readInput } from "./input.ts";

const MAX_SHEET_BYTES = 256 * 2 ** 20;

function decode(bytes: Buffer, encoding: string, fatal: boolean): string {
  const decoder = new TextDecoder(encoding, { fatal });
  // Unless it streams, Node.js 20 reads Windows-1252 as Latin-1, and loses the euro sign and curly quotes.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

/** Reads what a spreadsheet has saved. An older code page cannot be told from another, so the user has to name it. */
export async function readSheetText(file: string, unmarkedEncoding = "utf-8"): Promise<string> {
  const bytes = await readInput(file, MAX_SHEET_BYTES);
  const encoding = markedEncoding(bytes) ?? unmarkedEncoding;
  try {
    return decode(bytes, encoding, true);
  } catch {
    const [readable = ""] = decode(bytes, encoding, false).split("\uFFFD", 1);
    const where = `line ${readable.split(/\r\n?|\n/).length} is not ${encoding.toUpperCase()} text`;
    const advice = 'Save it as "CSV UTF-8", or name its encoding, as in --encoding windows-1252.';
    throw new Failure(`Cannot read ${inputName(file)}: ${where}. ${advice}`);
  }
}
