import type { VNode } from "preact";
import { ApiError, post, read, withQuery } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { Link } from "../navigation/link.tsx";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Await, Empty } from "./states.tsx";

const WHOLE_ID_LENGTH = 36;
const CONTEXTS = { node: "nodes", allocation: "allocs" } as const;

type Kind = keyof typeof CONTEXTS | "volume";

async function idsStartingWith(prefix: string, kind: Kind, signal: AbortSignal): Promise<readonly string[]> {
  const namespace = EVERY_NAMESPACE;
  if (kind === "volume") {
    const volumes = await read(withQuery("/v1/volumes", { namespace, prefix }), signal);
    return volumes.map(({ ID }) => ID).filter((id) => id.startsWith(prefix.toLowerCase()));
  }
  const Context = CONTEXTS[kind];
  const { Matches } = await post(withQuery("/v1/search", { namespace }), { Prefix: prefix, Context }, signal);
  return Matches[Context] ?? [];
}

interface ShortIdProps {
  kind: Kind;
  /** From the address: an id, or the start of one. */
  id: string;
  children(wholeId: string): VNode;
}

/** Shows the page of the one record whose id starts so, or else those to choose from. */
export function ByShortId({ kind, id, children }: ShortIdProps): VNode {
  const isWhole = id.length >= WHOLE_ID_LENGTH;
  const found = useAnswer(isWhole ? null : id, async (signal) => {
    const ids = await idsStartingWith(id, kind, signal);
    if (ids.length === 0) throw new ApiError(404, `no ${kind} that you may read has an id that starts with ${id}`);
    return ids;
  });
  const choose = (ids: readonly string[]): VNode => {
    if (ids.length === 1 && ids[0]) return children(ids[0]);
    return (
      <Empty title={`Several ${kind}s have an id that starts with ${id}`}>
        {ids.map((each) => (
          <Link key={each} href={pages[kind](each)}>
            <code>{each}</code>
          </Link>
        ))}
      </Empty>
    );
  };
  if (isWhole) return children(id.toLowerCase());
  return (
    <Await value={found} what={kind}>
      {choose}
    </Await>
  );
}
