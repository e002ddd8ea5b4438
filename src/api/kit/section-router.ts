import type { Result, Router } from "hono/router";
import { PatternRouter } from "hono/router/pattern-router";

/** The first two segments, such as `/v1/job`. */
function sectionOf(path: string): string {
  return path.split("/", 3).join("/");
}

/**
 * Job ids hold slashes and are followed by a suffix, which only Hono's pattern router matches in every case. It tries
 * each of its patterns on each request, so every section of the API has one of its own.
 *
 * Only the first route that matches is run, so there is no middleware: each layer would stay in memory for as long as
 * a poll is held.
 */
export class SectionRouter<Handler> implements Router<Handler> {
  readonly name = "SectionRouter";
  readonly #sections = new Map<string, PatternRouter<Handler>>();
  /** Routes that name no one section, such as `/ui/*`. */
  readonly #elsewhere = new PatternRouter<Handler>();

  add(method: string, path: string, handler: Handler): void {
    const section = sectionOf(path);
    const isGeneral = /[:*]/.test(section);
    if (!isGeneral && !this.#sections.has(section)) this.#sections.set(section, new PatternRouter());
    (this.#sections.get(section) ?? this.#elsewhere).add(method, path, handler);
  }

  match(method: string, path: string): Result<Handler> {
    const [inSection = []] = this.#sections.get(sectionOf(path))?.match(method, path) ?? [];
    const matches = inSection.length > 0 ? inSection : this.#elsewhere.match(method, path)[0];
    return [matches.slice(0, 1)] as Result<Handler>;
  }
}
