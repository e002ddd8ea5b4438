import { bodyTooLarge } from "../../model/checked-input.ts";
import { MAX_DISCARD_SILENCE_MS, MAX_DISCARDED_BYTES } from "../limits.ts";

/** 0 for a chunked body. */
function declaredBytes({ headers }: Request): number {
  return Number(headers.get("Content-Length"));
}

/** Refuses a larger body, and leaves what it has not read of that for `discardBody`. */
export async function readText(request: Request, maxBytes: number): Promise<string> {
  if (declaredBytes(request) > maxBytes) throw bodyTooLarge(maxBytes);
  const decoder = new TextDecoder();
  if (declaredBytes(request) > 0) return decoder.decode(await request.arrayBuffer());

  let text = "";
  let bytes = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.byteLength;
    if (bytes > maxBytes) throw bodyTooLarge(maxBytes);
    text += decoder.decode(chunk, { stream: true });
  }
  return text + decoder.decode();
}

/**
 * Reads to its end a body that nobody wanted. A connection that is closed with some of it unread is reset, and a client
 * that is still sending then loses the reply.
 */
export async function discardBody(request: Request): Promise<void> {
  const { body } = request;
  if (body === null || body.locked || declaredBytes(request) > MAX_DISCARDED_BYTES) return;
  const reader = body.getReader();
  let bytes = 0;
  let timer: ReturnType<typeof setInterval> | undefined;
  const silence = new Promise<void>((resolve) => {
    let bytesSeen = 0;
    timer = setInterval(() => {
      if (bytes === bytesSeen) resolve();
      bytesSeen = bytes;
    }, MAX_DISCARD_SILENCE_MS);
  });
  const readAll = async (): Promise<void> => {
    while (bytes <= MAX_DISCARDED_BYTES) {
      const { done, value } = await reader.read();
      if (done) return;
      bytes += value.byteLength;
    }
  };
  // A body that breaks off has no client left to answer.
  await Promise.race([readAll().catch(() => {}), silence]);
  clearInterval(timer ?? null);
}
