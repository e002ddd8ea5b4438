import type { Findings, Query } from "../../../model/protocol/lookup.ts";

/**
 * What a template can learn of the world. What has not been fetched yet is undefined. A function then carries on with
 * an empty placeholder, so that one rendering finds all that it needs, and that rendering's output is thrown away.
 */
export interface Sources {
  readonly namespace: string;
  readonly region: string;
  readonly nodeName: string;
  /** A variable of the task's environment, or a name such as `attr.kernel.name`. */
  env(name: string): string | undefined;
  ask<Kind extends Query["kind"]>(query: Query & { kind: Kind }): Findings[Kind] | undefined;
  /** Null if there is no such file. */
  file(path: string): string | null | undefined;
  /** Holds the template back until this, which is said in words, exists. */
  waitFor(what: string): void;
}
