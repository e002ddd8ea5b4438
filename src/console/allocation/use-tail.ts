import { useEffect, useState } from "preact/hooks";
import type { FilledPath } from "../../model/replies/paths.ts";
import { asApiError, request } from "../data/client.ts";
import { pause } from "../data/use-live.ts";

const MOST_CHARACTERS = 300_000;
const REDRAW_MS = 100;
const RETRY_MS = 2000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes start with an escape.
const COLOUR_CODE = /\x1b\[[\d;]*m/g;

export type LogPath = FilledPath<"/v1/client/fs/logs/:id">;

interface Tail {
  text: string;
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
    const chunks = encoded.map((data) => Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0)));
    return chunks.map((bytes) => this.#decoder.decode(bytes, { stream: true })).join("");
  }
}

/** Follows a log until aborted. After a break it starts from the tail again, so that no line shows twice. */
async function follow(path: LogPath, signal: AbortSignal, show: (change: Partial<Tail>) => void): Promise<void> {
  while (!signal.aborted) {
    let text = "";
    let redrawIsDue = false;
    try {
      const reader = (await request(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
      const decoded = new FrameReader();
      show({ state: "live", fault: undefined });
      for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
        text = (text + decoded.take(piece.value)).slice(-MOST_CHARACTERS);
        if (redrawIsDue) continue;
        redrawIsDue = true;
        setTimeout(() => {
          redrawIsDue = false;
          show({ text: text.replace(COLOUR_CODE, "") });
        }, REDRAW_MS);
      }
      show({ state: "reconnecting" });
    } catch (error) {
      show({ state: "reconnecting", fault: asApiError(error).message });
    }
    await pause(RETRY_MS);
  }
}

/** The end of a log as it grows. A null path keeps what has been read. */
export function useTail(path: LogPath | null): Tail {
  const [tail, setTail] = useState<Tail>({ text: "", state: "connecting" });
  useEffect(() => {
    if (path === null) return;
    const controller = new AbortController();
    void follow(path, controller.signal, (change) => {
      if (!controller.signal.aborted) setTail((old) => ({ ...old, ...change }));
    });
    return () => controller.abort();
  }, [path]);
  return tail;
}
