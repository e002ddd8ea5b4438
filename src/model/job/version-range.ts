/**
 * Under "semver" a prerelease is simply ordered before its release. Under "version" it satisfies an ordering
 * only if the bound is a prerelease of the same release, and `~>` is allowed.
 */
export type VersionDialect = "version" | "semver";

interface Version {
  segments: number[];
  prerelease: string[];
}

const VERSION = /^v?(\d+(?:\.\d+)*)(?:(-|(?=[A-Za-z~]))([\w~-]+(?:\.[\w~-]+)*))?(?:\+[\w~-]+(?:\.[\w~-]+)*)?$/;
const CLAUSE = /^(~>|>=|<=|!=|>|<|=|)\s*(\S+)$/;

/** What each comparison asks of an ordering that is negative, zero or positive. */
export const ORDERINGS: ReadonlyMap<string, (order: number) => boolean> = new Map([
  ["<", (order: number) => order < 0],
  ["<=", (order: number) => order <= 0],
  [">", (order: number) => order > 0],
  [">=", (order: number) => order >= 0],
]);

/** Compiles clauses such as ">= 1.2, < 2", all of which must hold. Gives null if one is malformed. */
export function compileVersionRange(range: string, dialect: VersionDialect): ((version: string) => boolean) | null {
  const clauses: ((version: Version) => boolean)[] = [];
  for (const clause of range.split(",")) {
    const [, operator = "", written = ""] = CLAUSE.exec(clause.trim()) ?? [];
    const bound = parseVersion(written, dialect);
    if (bound === null || (operator === "~>" && dialect === "semver")) return null;
    clauses.push((version) => satisfies(version, operator, bound, dialect));
  }
  return (written) => {
    const version = parseVersion(written, "version");
    return version !== null && clauses.every((holds) => holds(version));
  };
}

function parseVersion(written: string, dialect: VersionDialect): Version | null {
  const [, release, separator, prerelease] = VERSION.exec(written) ?? [];
  if (release === undefined || (dialect === "semver" && separator === "")) return null;
  return { segments: release.split(".").map(Number), prerelease: prerelease?.split(".") ?? [] };
}

function satisfies(version: Version, operator: string, bound: Version, dialect: VersionDialect): boolean {
  const releaseOrder = compareSegments(version.segments, bound.segments);
  const order = releaseOrder || comparePrereleases(version.prerelease, bound.prerelease);
  if (operator === "" || operator === "=") return order === 0;
  if (operator === "!=") return order !== 0;

  const isPrerelease = version.prerelease.length > 0;
  const boundIsPrerelease = bound.prerelease.length > 0;
  if (dialect === "version" && isPrerelease && !(boundIsPrerelease && releaseOrder === 0)) return false;

  const holds = ORDERINGS.get(operator);
  if (holds) return holds(order);

  // `~>` lets only the last segment that it names grow.
  const fixed = bound.segments.slice(0, -1);
  const keepsFixed = compareSegments(version.segments.slice(0, fixed.length), fixed) === 0;
  return order >= 0 && keepsFixed && isPrerelease === boundIsPrerelease;
}

function compareSegments(a: number[], b: number[]): number {
  for (let index = 0; index < Math.max(a.length, b.length); index++) {
    const order = (a[index] ?? 0) - (b[index] ?? 0);
    if (order !== 0) return order;
  }
  return 0;
}

/** As in Semantic Versioning 2.0, section 11. */
function comparePrereleases(a: string[], b: string[]): number {
  if (a.length === 0 || b.length === 0) return b.length - a.length;
  for (const [index, left] of a.entries()) {
    const right = b[index];
    if (right === undefined) return 1;
    if (left === right) continue;
    const leftIsNumber = /^\d+$/.test(left);
    const rightIsNumber = /^\d+$/.test(right);
    if (leftIsNumber && rightIsNumber) return Number(left) - Number(right);
    if (leftIsNumber !== rightIsNumber) return leftIsNumber ? -1 : 1;
    return left < right ? -1 : 1;
  }
  return a.length - b.length;
}
