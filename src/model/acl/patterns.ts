export interface Grant<Capability> {
  /** One for each part of a name: a variable has a namespace and a path. */
  readonly patterns: readonly [string, ...string[]];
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

/**
 * A grant that matches counts unless another is closer in one part and no further in any. Among those that count,
 * capabilities add up and a `deny` cancels the rest.
 */
export function capabilitiesFor<Capability>(
  grants: readonly Grant<Capability>[],
  ...names: string[]
): readonly (Capability | "deny")[] {
  const matching = grants
    .filter(({ patterns }) => names.every((name, part) => matchesGlob(patterns[part] ?? "", name)))
    .map(({ patterns, capabilities }) => ({ capabilities, ranks: patterns.map(closeness) }));
  const reaches = (ranks: number[], others: number[]): boolean =>
    ranks.every((rank, part) => rank >= (others[part] ?? 0));
  const granted = matching
    .filter(({ ranks }) => !matching.some((other) => reaches(other.ranks, ranks) && !reaches(ranks, other.ranks)))
    .flatMap(({ capabilities }) => capabilities);
  return granted.includes("deny") ? ["deny"] : granted;
}
