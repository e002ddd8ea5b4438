import { type Style, styled, type Text } from "./text.ts";

const STATUS_STYLES: [Style, string[]][] = [
  ["green", ["running", "ready", "eligible", "successful", "healthy", "success", "succeeded"]],
  [
    "yellow",
    ["pending", "blocked", "paused", "ineligible", "draining", "stopping", "unknown", "disconnected", "skipped"],
  ],
  ["red", ["failed", "failure", "lost", "down", "unhealthy", "timed-out", "unavailable"]],
];

export function statusText(status: string): Text {
  const [style] = STATUS_STYLES.find(([, statuses]) => statuses.includes(status)) ?? [];
  return style ? styled(style, status) : status;
}

export function shortId(id: string | undefined, { verbose }: { verbose?: boolean } = {}): string {
  return (verbose ? id : id?.slice(0, 8)) ?? "";
}

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export function byteSize(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${BYTE_UNITS[power]}`;
}

/** "1 node", "2 nodes". */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** "a, b, c and 4 more". */
export function someOf(names: readonly string[], most = 5): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(", ")} and ${rest} more` : names.join(", ");
}

/** Takes the API's nanoseconds, or its RFC 3339 text. */
export function ago(time: number | string): string {
  const thenMs = typeof time === "number" ? time / 1e6 : Date.parse(time);
  return `${roughly(Date.now() - thenMs)} ago`;
}

/** A length of time, in one unit. */
export function roughly(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** A name as it must be typed in a shell, for commands that we suggest. */
export function shellWord(text: string): string {
  return /^[\w./:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A command to suggest for one job. */
export function jobCommand(verb: string, job: { ID: string; Namespace: string }): string {
  const namespace = job.Namespace === "default" ? "" : ` --namespace ${shellWord(job.Namespace)}`;
  return `drover job ${verb}${namespace} ${shellWord(job.ID)}`;
}

export function compareNames(a: string, b: string): number {
  // Padding puts "web[2]" before "web[10]", without the start-up cost of a collator.
  const [left = "", right = ""] = [a, b].map((name) => name.replace(/\d+/g, (digits) => digits.padStart(12, "0")));
  return left < right ? -1 : Number(left > right);
}
