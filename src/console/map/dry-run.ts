import { useEffect, useRef, useState } from "preact/hooks";
import type { Path } from "../../model/replies/paths.ts";
import { post } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import type { Loaded } from "../data/use-live.ts";
import type { Preview } from "./overlay.ts";

// A dry run holds up the region while it lasts, so the longer one took, the later it is repeated.
const LEAST_REST_MS = 2000;
const REST_PER_MS_TAKEN = 20;

type Previewed = "/drover/v1/nodes/drain" | "/drover/v1/rebalance";

/** A request that can be previewed or made. */
export interface Order<Route extends Previewed = Previewed> {
  readonly path: Path<Route>;
  readonly body: object;
}

/** The dry run of an order, asked again as the cluster's index moves. */
export function useDryRun(order: Order | null, index: number | undefined): Loaded<Preview> {
  const subject = order && JSON.stringify(order);
  const [round, setRound] = useState(0);
  const [last, setLast] = useState<Loaded<Preview> & { subject?: string | null }>({});
  const asked = useRef({ index, tookMs: 0 });
  const { data, error } = useAnswer(subject && `${round} ${subject}`, async (signal) => {
    const startMs = performance.now();
    asked.current.index = index;
    const reply = order && (await post(order.path, { ...order.body, DryRun: true }, signal));
    asked.current.tookMs = performance.now() - startMs;
    return reply && "Moves" in reply ? reply : undefined;
  });
  const answered = data !== undefined || error !== undefined;
  const outdated = answered && (index !== asked.current.index || error !== undefined);
  useEffect(() => {
    if (answered) setLast({ data, error, subject });
  }, [answered, data, error, subject]);
  useEffect(() => {
    if (!outdated) return;
    const restMs = Math.max(LEAST_REST_MS, asked.current.tookMs * REST_PER_MS_TAKEN);
    const timer = setTimeout(() => setRound(round + 1), restMs);
    return () => clearTimeout(timer);
  }, [outdated, round]);

  if (answered) return { data, error };
  return subject !== null && last.subject === subject ? last : {};
}
