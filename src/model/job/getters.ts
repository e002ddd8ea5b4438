/** What fetches an artifact. */
export type Getter = "http" | "git" | "s3";

export const UNKNOWN_GETTER = "only HTTP(S), git and S3 sources are supported";

const SOURCES: readonly (readonly [RegExp, Getter])[] = [
  [/^(https?::)?https?:\/\/./i, "http"],
  [/^(git::.|git:\/\/.|git@[^/]+:|(github\.com|gitlab\.com|bitbucket\.org)\/)/i, "git"],
  [/^(s3::.|s3:\/\/.|[\w.-]+\.amazonaws\.com(\.cn)?\/)/i, "s3"],
];

export function getterOf(source: string): Getter | null {
  return SOURCES.find(([pattern]) => pattern.test(source.trim()))?.[1] ?? null;
}
