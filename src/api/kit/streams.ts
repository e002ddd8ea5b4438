import { causeInWords } from "./failures.ts";
import type { JsonResponse } from "./json-response.ts";

const CHUNK_LENGTH = 256_000;

type Pages<Item> = AsyncIterable<readonly Item[]> | Iterable<readonly Item[]>;

interface LongList<Item = unknown> {
  readonly pages: Pages<Item>;
  readonly whenEmpty: "[]" | "null";
}

type LongLists<Whole, Name extends keyof Whole> = {
  readonly [Each in Name]: Whole[Each] extends readonly (infer Item)[] | null ? LongList<Item> : never;
};

/** An item of a streamed array, with some fields and then lists that are streamed too, as they may be of any length. */
export class LongItem<Whole, Name extends keyof Whole> {
  readonly fields: Omit<Whole, Name>;
  readonly lists: LongLists<Whole, Name>;

  constructor(fields: Omit<Whole, Name>, lists: LongLists<Whole, Name>) {
    this.fields = fields;
    this.lists = lists;
  }
}

/** An array of these items, as its reader sees it. */
export type ArrayResponse<Item> = JsonResponse<(Item extends LongItem<infer Whole, infer _Name> ? Whole : Item)[]>;

/**
 * A body that is made only as fast as the client reads it, and no longer once the client has gone. workerd ends a body
 * as if it were whole even when its stream has failed, so an error becomes a last line that no decoder accepts.
 */
export function streamOf(first: string, rest: AsyncGenerator<string, void>): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  let last = first;
  const errorLine = (error: unknown): string => `${last.endsWith("\n") ? "" : "\n"}error: ${causeInWords(error)}\n`;
  return new ReadableStream({
    start: (controller) => controller.enqueue(encoder.encode(first)),
    async pull(controller): Promise<void> {
      const next = await rest.next().catch((error: unknown) => ({ done: false as const, value: errorLine(error) }));
      if (next.done) return controller.close();
      last = next.value;
      controller.enqueue(encoder.encode(last));
    },
    async cancel(): Promise<void> {
      await rest.return();
    },
  });
}

/** A JSON array of any length. Its start is read before the reply begins, so that an early error has its status. */
export async function jsonArrayResponse<Item>(
  pages: Pages<Item>,
  indent: number,
  extraHeaders: Record<string, string> = {},
): Promise<ArrayResponse<Item>> {
  const chunks = inChunks(listText({ pages, whenEmpty: "[]" }, indent));
  const first = (await chunks.next()).value ?? "";
  const headers = { "Content-Type": "application/json", ...extraHeaders };
  return new Response(first.length < CHUNK_LENGTH ? first : streamOf(first, chunks), {
    headers,
  }) as ArrayResponse<Item>;
}

/** Only the last chunk can be short. It ends in a line break. */
async function* inChunks(pieces: AsyncIterable<string>): AsyncGenerator<string, void> {
  let chunk = "";
  for await (const piece of pieces) {
    chunk += piece;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield `${chunk}\n`;
}

async function* listText({ pages, whenEmpty }: LongList, indent: number): AsyncGenerator<string, void> {
  let separator = "[";
  for await (const page of pages) {
    for (const item of page) {
      if (item instanceof LongItem) yield* longItemText(separator, item, indent);
      else yield separator + JSON.stringify(item, null, indent);
      separator = ",";
    }
  }
  yield separator === "[" ? whenEmpty : "]";
}

async function* longItemText(
  separator: string,
  item: { fields: object; lists: Record<string, LongList> },
  indent: number,
): AsyncGenerator<string, void> {
  const leftOpen = JSON.stringify(item.fields, null, indent).slice(0, -1).trimEnd();
  yield separator + leftOpen;
  for (const [name, list] of Object.entries(item.lists)) {
    yield `,${JSON.stringify(name)}:`;
    yield* listText(list, indent);
  }
  yield "}";
}
