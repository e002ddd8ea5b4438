/** Why D1 has failed a query that was not at fault. */
export type Trouble = "overloaded" | "interrupted" | "full";

// The texts are those of https://developers.cloudflare.com/d1/observability/debug-d1/#error-list, as D1 has no codes.
// It asks for less load after a timeout or a limit too, so those count as overload.
const TEXTS: readonly [Trouble, RegExp][] = [
  ["overloaded", /D1 DB is overloaded|operation exceeded timeout|exceeded its (memory|CPU time) limit/],
  ["full", /Exceeded maximum DB size|maximum account storage limit|SQLITE_FULL/],
  ["interrupted", /code was updated|object to be reset|connection lost|transient issue|client disconnected/],
  ["interrupted", /^(D1_ERROR: )?internal error; reference/],
];

/** Null for any other error. */
export function troubleOf(error: unknown): Trouble | null {
  if (!(error instanceof Error)) return null;
  // Drizzle's own message quotes the parameters, which are users' text.
  if (error.cause instanceof Error) return troubleOf(error.cause);
  return TEXTS.find(([, text]) => text.test(error.message))?.[0] ?? null;
}
