import { useEffect, useState } from "preact/hooks";
import { asApiError } from "./client.ts";
import type { Loaded } from "./use-live.ts";

const SETTLE_MS = 200;

/**
 * Asks once `question` has stopped changing, as when typing ends. The answer to an earlier question is never given.
 * A null question asks nothing.
 */
export function useAnswer<T>(question: string | null, ask: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [answer, setAnswer] = useState<Loaded<T> & { question?: string }>({});
  useEffect(() => {
    if (question === null) return;
    const controller = new AbortController();
    const settle = (outcome: Loaded<T>): void => {
      if (!controller.signal.aborted) setAnswer({ ...outcome, question });
    };
    const timer = setTimeout(() => {
      ask(controller.signal).then(
        (data) => settle({ data }),
        (error: unknown) => settle({ error: asApiError(error) }),
      );
    }, SETTLE_MS);
    return () => {
      clearTimeout(timer);
      controller.abort();
      setAnswer({});
    };
  }, [question]);
  return answer.question === question ? answer : {};
}
