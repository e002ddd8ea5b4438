const CHUNK_LENGTH = 256_000;

/** A body that is made only as fast as the client reads it, and no longer once the client has gone. */
export function streamOf(first: string, rest: AsyncGenerator<string, void>): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  return new ReadableStream({
    start: (controller) => controller.enqueue(encoder.encode(first)),
    async pull(controller): Promise<void> {
      const next = await rest.next();
      if (next.done) controller.close();
      else controller.enqueue(encoder.encode(next.value));
    },
    async cancel(): Promise<void> {
      await rest.return();
    },
  });
}

export function jsonResponse(value: unknown, indent: number): Response {
  return new Response(JSON.stringify(value, null, indent), { headers: { "Content-Type": "application/json" } });
}

/** A JSON array of any length. Its start is read before the reply begins, so that an early error has its status. */
export async function jsonArrayResponse(
  pages: AsyncIterable<readonly unknown[]> | Iterable<readonly unknown[]>,
  indent: number,
  extraHeaders: Record<string, string> = {},
): Promise<Response> {
  const chunks = arrayChunks(pages, indent);
  const first = (await chunks.next()).value ?? "";
  const headers = { "Content-Type": "application/json", ...extraHeaders };
  return new Response(first.endsWith("]\n") ? first : streamOf(first, chunks), { headers });
}

/** Only the last chunk ends in a line break. */
async function* arrayChunks(
  pages: AsyncIterable<readonly unknown[]> | Iterable<readonly unknown[]>,
  indent: number,
): AsyncGenerator<string, void> {
  let chunk = "[";
  let separator = "";
  for await (const page of pages) {
    for (const item of page) {
      chunk += separator + JSON.stringify(item, null, indent);
      separator = ",";
      if (chunk.length < CHUNK_LENGTH) continue;
      yield chunk;
      chunk = "";
    }
  }
  yield `${chunk}]\n`;
}
