/** A pattern with all that it grants. `deny` is one of the capabilities. */
export interface Grant<Capability> {
  readonly pattern: string;
  readonly capabilities: readonly (Capability | "deny")[];
}

/** `*` stands for any text. Taking each piece at its first occurrence never needs to backtrack. */
export function matchesGlob(pattern: string, name: string): boolean {
  const [first = "", ...pieces] = pattern.split("*");
  const last = pieces.pop();
  if (last === undefined) return pattern === name;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const piece of pieces) {
    const start = name.indexOf(piece, position);
    if (start < 0) return false;
    position = start + piece.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}

/** More fixed characters are closer, and the very name is closer than any glob. */
function closeness(pattern: string): number {
  return pattern.includes("*") ? pattern.replaceAll("*", "").length : Number.POSITIVE_INFINITY;
}

/** Only the closest patterns that match count. Among those, capabilities add up and a `deny` cancels the rest. */
export function capabilitiesFor<Capability>(
  grants: readonly Grant<Capability>[],
  name: string,
): readonly (Capability | "deny")[] {
  const matching = grants.filter(({ pattern }) => matchesGlob(pattern, name));
  const closest = matching.reduce((most, { pattern }) => Math.max(most, closeness(pattern)), 0);
  const granted = matching.filter(({ pattern }) => closeness(pattern) === closest).flatMap((each) => each.capabilities);
  return granted.includes("deny") ? ["deny"] : granted;
}
