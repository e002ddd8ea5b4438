import { useEffect, useState } from "preact/hooks";
import { post } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import type { Loaded } from "../data/use-live.ts";
import type { Preview } from "./overlay.ts";

/** A dry run costs the region a rehearsal, so on a busy cluster it is repeated no more often than this. */
const REFRESH_MS = 3000;

/** A request that can be previewed or made. */
export interface Order {
  readonly path: string;
  readonly body: object;
}

/** The dry run of an order, asked again as the cluster's index moves. */
export function useDryRun(order: Order | null, index: number | undefined): Loaded<Preview> {
  const subject = order && JSON.stringify(order);
  const [askedAt, setAskedAt] = useState(index);
  const [last, setLast] = useState<Loaded<Preview> & { subject?: string | null }>({});
  const { data, error } = useAnswer(subject && `${askedAt} ${subject}`, (signal) =>
    post<Preview>(order?.path ?? "", { ...order?.body, DryRun: true }, signal),
  );
  const answered = data !== undefined || error !== undefined;
  const behind = index !== askedAt;
  useEffect(() => {
    if (answered) setLast({ data, error, subject });
  }, [answered, data, error, subject]);
  useEffect(() => {
    if (!answered || !behind) return;
    const timer = setTimeout(() => setAskedAt(index), REFRESH_MS);
    return () => clearTimeout(timer);
  }, [answered, behind, askedAt]);

  if (answered) return { data, error };
  return subject !== null && last.subject === subject ? last : {};
}
