import { Refusal } from "../../model/refusal.ts";
import { fullRefusal, overloadRefusal } from "../../region/overload.ts";
import { troubleOf } from "../../store/trouble.ts";

const INTERNAL_ERROR = "internal error; the server's log has the cause";

/** How long something that stays open, such as a stream, waits for storage or the region to come back. */
const PATIENT_DELAYS_MS = [250, 500, 1000, 2000, 4000, 8000, 8000];

/** What the runtime marks an object's failure with. */
export type ObjectError = Error & { overloaded?: boolean; retryable?: boolean; remote?: boolean };

/** What the client is told of an error. Null if it is a fault of Drover's own. */
export function refusalOf(error: unknown): Refusal | null {
  if (error instanceof Refusal) return error;
  const trouble = troubleOf(error);
  if (trouble === "overloaded") return overloadRefusal("its database has fallen behind");
  if (trouble === "full") return fullRefusal();
  const { overloaded, retryable } = error instanceof Error ? (error as ObjectError) : { overloaded: false };
  if (trouble === null && !overloaded && !retryable) return null;
  return new Refusal(503, "the region's storage did not answer; try again");
}

/** For a reply that has begun, and so has no status left to fail with. */
export function causeInWords(error: unknown): string {
  const refusal = refusalOf(error);
  if (refusal === null) console.error(error);
  return refusal?.message ?? INTERNAL_ERROR;
}

/** Reads again, with growing pauses, for as long as the failure is one that passes. */
export async function patiently<T>(read: () => Promise<T>): Promise<T> {
  for (const delayMs of PATIENT_DELAYS_MS) {
    try {
      return await read();
    } catch (error) {
      const status = refusalOf(error)?.status;
      if (status !== 429 && status !== 503) throw error;
      await scheduler.wait(delayMs * (0.5 + Math.random()));
    }
  }
  return read();
}
