import type { Readable } from "node:stream";
import type { Frame } from "../../model/replies/relayed.ts";
import { Failure } from "../failure.ts";

/** A whole flat JSON object at the start of the text. Strings are skipped as a unit, as they may hold braces. */
const FRAME = /^\s*(\{[^"}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"}]*)*\})/;

/** The bytes in a log or file stream, whose JSON frames come back to back with nothing between them. */
export async function* framedBytes(stream: Readable): AsyncGenerator<Buffer> {
  let pending = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    pending += chunk;
    for (let match = FRAME.exec(pending); match; match = FRAME.exec(pending)) {
      pending = pending.slice(match[0].length);
      const { Data } = JSON.parse(match[0]) as Frame;
      if (Data) yield Buffer.from(Data, "base64");
    }
  }
  if (pending.trim() !== "") throw new Failure("The stream ended in the middle of a frame.");
}
