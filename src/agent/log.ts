export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Writes one line to the agent's own log. */
export function log(message: string, cause?: unknown): void {
  const detail = cause === undefined ? "" : `: ${messageOf(cause)}`;
  console.error(`${new Date().toISOString()} ${message}${detail}`);
}
