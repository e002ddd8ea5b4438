import { useEffect, useState } from "preact/hooks";
import { asApiError } from "./client.ts";
import { type Loaded, RETRY_MS } from "./use-live.ts";

const SETTLE_MS = 200;

/**
 * Asks once `question` has stopped changing, as when typing ends. The answer to an earlier question is never given.
 * It asks again after a failure that may pass, so `ask` must change nothing. A null question asks nothing.
 */
export function useAnswer<T>(question: string | null, ask: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [answer, setAnswer] = useState<Loaded<T> & { question?: string }>({});
  useEffect(() => {
    if (question === null) return;
    const controller = new AbortController();
    const settle = (outcome: Loaded<T>): void => {
      if (controller.signal.aborted) return;
      setAnswer({ ...outcome, question });
      if (outcome.error?.passes) timer = setTimeout(attempt, RETRY_MS);
    };
    const attempt = (): void => {
      ask(controller.signal).then(
        (data) => settle({ data }),
        (error: unknown) => settle({ error: asApiError(error) }),
      );
    };
    let timer = setTimeout(attempt, SETTLE_MS);
    return () => {
      clearTimeout(timer);
      controller.abort();
      setAnswer({});
    };
  }, [question]);
  return answer.question === question ? answer : {};
}
