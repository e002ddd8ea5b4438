import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { Failure } from "../failure.ts";

/** Far above what any parser or the server accepts. It only keeps an endless input from filling memory. */
const MAX_INPUT_BYTES = 32 * 2 ** 20;

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
};

export function inputName(file: string): string {
  return file === "-" ? "standard input" : file;
}

/** Reads a file, or standard input for "-". */
export async function readInput(file: string, maxBytes = MAX_INPUT_BYTES): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`it is larger than ${maxBytes / 2 ** 20} MB`);
      chunks.push(chunk);
    }
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    throw new Failure(`Cannot read ${inputName(file)}: ${CAUSES[code] ?? message}.`);
  }
  return Buffer.concat(chunks);
}

export async function readText(file: string): Promise<string> {
  const bytes = await readInput(file);
  if (!isUtf8(bytes)) throw new Failure(`Cannot read ${inputName(file)}: it is not UTF-8 text.`);
  return bytes.toString();
}

/** Takes the text itself, `@FILE`, or `-` for standard input. */
export async function readArgument(argument: string): Promise<string> {
  const isText = argument !== "-" && !argument.startsWith("@");
  return (isText ? argument : await readText(argument.replace(/^@/, ""))).trim();
}

/** Windows' own tools write UTF-16, and mark it. A decoder drops the mark, of UTF-8 too. */
export function markedEncoding(bytes: Buffer): string | undefined {
  if (bytes.toString("hex", 0, 3) === "efbbbf") return "utf-8";
  return { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
}

/** Whether an argument that may be a name or a file is a file. Names hold no dot or slash. */
export function isFileArgument(arg: string): boolean {
  return arg === "-" || /[./]/.test(arg);
}
