import { stripVTControlCharacters } from "node:util";
import { authorInWords } from "../../model/author-in-words.ts";
import type { HistoryEntryReply } from "../../model/replies/history.ts";
import { MINUTE_MS } from "../../model/units.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { styled, type Text } from "../terminal/text.ts";
import { shortId } from "../terminal/wording.ts";

/** Without `--verbose`. */
const STDERR_LINES = 10;

/** In the local time zone, as `--since` takes it. */
function clockTime(time: string): string {
  const at = new Date(time);
  return new Date(at.getTime() - at.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 19).replace("T", " ");
}

function whatHappened({ Type, Message, Reason, Time, NodeTime }: HistoryEntryReply): Text {
  const isLate = NodeTime !== null && Math.abs(Date.parse(Time) - Date.parse(NodeTime)) > MINUTE_MS;
  const when = isLate ? ` at ${clockTime(NodeTime)} by its node's clock` : "";
  const text = `${Message}${when}${Reason && `: ${Reason}`}`;
  return Type === "failure" ? styled("red", text) : text;
}

function printStderr({ Stderr }: HistoryEntryReply, verbose = false): void {
  if (Stderr === null) print(styled("dim", "    (reading its stderr needs read-logs)"));
  // Colours go, and each state of a progress bar gets a line.
  const text = stripVTControlCharacters(Stderr ?? "").trimEnd();
  const lines = text ? text.replaceAll("\t", "    ").split(/\r*\n|\r/) : [];
  for (const line of verbose ? lines : lines.slice(-STDERR_LINES)) print(styled("dim", "    stderr | "), line);
}

export function printHistory(entries: readonly HistoryEntryReply[], options: { verbose?: boolean }): void {
  const hasNamespaces = entries.some(({ Namespace }) => Namespace !== "" && Namespace !== "default");
  const columns: Record<string, (entry: HistoryEntryReply) => Text> = {
    [`Time (${Intl.DateTimeFormat().resolvedOptions().timeZone ?? "local"})`]: ({ Time }) => clockTime(Time),
    By: ({ Author }) => (options.verbose && Author.ID ? `${Author.Name} (${Author.ID})` : authorInWords(Author)),
    Namespace: ({ Namespace }) => (hasNamespaces ? Namespace : ""),
    Job: ({ JobID }) => JobID,
    Allocation: ({ AllocID }) => shortId(AllocID, options),
    What: whatHappened,
  };
  printTable(entries, columns, "The history has no such entries.", (entry) => printStderr(entry, options.verbose));
}
