import { useEffect, useState } from "preact/hooks";
import stripAnsi from "strip-ansi";
import { fromBase64 } from "../../model/base64.ts";
import type { FilledPath } from "../../model/replies/paths.ts";
import { asApiError, request, withQuery } from "../data/client.ts";
import { pause } from "../data/use-live.ts";

const MOST_CHARACTERS = 300_000;
const REDRAW_MS = 100;
const RETRY_MS = 2000;

export type LogPath = FilledPath<"/v1/client/fs/logs/:id">;

interface Tail {
  /** Undefined until something has been read. */
  text?: string;
  state: "connecting" | "live" | "reconnecting";
  fault?: string;
}

/** Unwraps stream frames. Unlike plain bytes, they come with heartbeats, which keep a quiet log's connection open. */
class FrameReader {
  readonly #decoder = new TextDecoder();
  #unread = "";

  take(piece: string): string {
    // The data is base64, so only a file's name could hold a brace, and that comes after it.
    const frames = (this.#unread + piece).split("}");
    this.#unread = frames.pop() ?? "";
    const encoded = frames.map((frame) => /^\{"Data":"([^"]*)"/.exec(frame)?.[1] ?? "");
    const chunks = encoded.map(fromBase64);
    return chunks.map((bytes) => this.#decoder.decode(bytes, { stream: true })).join("");
  }
}

type Show = (change: Partial<Tail>) => void;

/** Gives all the text so far, each time that more has come. */
async function* growingText({ body }: Response): AsyncGenerator<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const frames = new FrameReader();
  let text = "";
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    text = (text + frames.take(piece.value)).slice(-MOST_CHARACTERS);
    yield text;
  }
}

async function follow(path: LogPath, signal: AbortSignal, show: Show): Promise<void> {
  const response = await request(withQuery(path, { follow: true }), { signal });
  show({ state: "live", fault: undefined });
  let latest = "";
  let redrawIsDue = false;
  for await (latest of growingText(response)) {
    if (redrawIsDue) continue;
    redrawIsDue = true;
    setTimeout(() => {
      redrawIsDue = false;
      show({ text: stripAnsi(latest) });
    }, REDRAW_MS);
  }
  show({ state: "reconnecting" });
}

async function readOnce(path: LogPath, signal: AbortSignal, show: Show): Promise<void> {
  let whole = "";
  for await (const text of growingText(await request(path, { signal }))) whole = text;
  show({ text: stripAnsi(whole), fault: undefined });
}

/** After a break it starts from the tail again, so that no line shows twice. */
async function keepReading(path: LogPath, follows: boolean, signal: AbortSignal, show: Show): Promise<void> {
  show({ state: "connecting" });
  while (!signal.aborted) {
    try {
      if (!follows) return await readOnce(path, signal, show);
      await follow(path, signal, show);
    } catch (error) {
      show({ state: "reconnecting", fault: asApiError(error).message });
    }
    await pause(RETRY_MS);
  }
}

/** The end of a log, as it grows or as it is now. A null path keeps what has been read. */
export function useTail(path: LogPath | null, follows: boolean): Tail {
  const [tail, setTail] = useState<Tail>({ state: "connecting" });
  useEffect(() => {
    if (path === null) return;
    const controller = new AbortController();
    void keepReading(path, follows, controller.signal, (change) => {
      if (!controller.signal.aborted) setTail((old) => ({ ...old, ...change }));
    });
    return () => controller.abort();
  }, [path, follows]);
  return tail;
}
