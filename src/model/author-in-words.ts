// For the CLI and the console, which name an author alike.
import { SHORT_ID_LENGTH } from "./history.ts";
import type { AuthorReply } from "./replies/history.ts";

/** Tokens may share a name, so theirs comes with the start of the accessor. */
export function authorInWords({ Kind, Name, ID }: AuthorReply): string {
  if (Kind === "token" || Kind === "login") return `${Name || "token"} (${ID.slice(0, SHORT_ID_LENGTH)})`;
  return Kind === "node" || Kind === "task" ? `${Kind} ${Name}` : Name;
}
