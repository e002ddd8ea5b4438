import type { ServiceSummary } from "./protocol/lookup.ts";
import type { ServiceRegistration } from "./service-registration.ts";

/** Gathers the tags of one namespace's instances, by service. */
export class ServiceTags {
  readonly #byName = new Map<string, Set<string>>();

  add({ name, tags }: ServiceRegistration): this {
    const known = this.#byName.get(name) ?? new Set<string>();
    for (const tag of tags) known.add(tag);
    this.#byName.set(name, known);
    return this;
  }

  /** Names and tags are sorted. */
  summaries(): ServiceSummary[] {
    const summaries = Array.from(this.#byName, ([name, tags]) => ({ name, tags: [...tags].sort() }));
    return summaries.sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
