import { distance } from "fastest-levenshtein";
import { quote } from "./error.ts";

const MAX_CANDIDATES = 200;
const MAX_NAME_LENGTH = 64;

/** The known name that a misspelt one most likely stands for. */
export function closestName(name: string, known: Iterable<string>): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(name.length / 3)) + 1;
  let tried = 0;
  for (const candidate of known) {
    if (++tried > MAX_CANDIDATES) break;
    if (candidate.length > MAX_NAME_LENGTH) continue;
    const edits = distance(name.toLowerCase(), candidate.toLowerCase());
    if (edits < bestDistance && edits < name.length) [best, bestDistance] = [candidate, edits];
  }
  return best;
}

/** A sentence to append to a message, or nothing if no known name is close. */
export function didYouMean(name: string, known: Iterable<string>): string {
  const closest = closestName(name, known);
  return closest === undefined ? "" : ` Did you mean ${quote(closest)}?`;
}
