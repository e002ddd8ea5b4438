import type { Result, Router } from "hono/router";
import { PatternRouter } from "hono/router/pattern-router";

/** The first two segments, such as `/v1/job`. */
function sectionOf(path: string): string {
  return path.split("/", 3).join("/");
}

/**
 * Job ids hold slashes and are followed by a suffix, which only Hono's pattern router matches in every case. It tries
 * each of its patterns on each request, so every section of the API has one of its own.
 */
export class SectionRouter<Handler> implements Router<Handler> {
  readonly name = "SectionRouter";
  readonly #sections = new Map<string, PatternRouter<Handler>>();
  /** Routes that name no section, such as middleware. They apply in all. */
  readonly #general: [method: string, path: string, handler: Handler][] = [];
  readonly #elsewhere = new PatternRouter<Handler>();

  add(method: string, path: string, handler: Handler): void {
    const section = sectionOf(path);
    if (/[:*]/.test(section)) {
      this.#general.push([method, path, handler]);
      for (const router of [this.#elsewhere, ...this.#sections.values()]) router.add(method, path, handler);
    } else {
      (this.#sections.get(section) ?? this.#open(section)).add(method, path, handler);
    }
  }

  match(method: string, path: string): Result<Handler> {
    const router = this.#sections.get(sectionOf(path)) ?? this.#sections.get(path.slice(0, -1)) ?? this.#elsewhere;
    return router.match(method, path);
  }

  #open(section: string): PatternRouter<Handler> {
    const router = new PatternRouter<Handler>();
    for (const route of this.#general) router.add(...route);
    this.#sections.set(section, router);
    return router;
  }
}
