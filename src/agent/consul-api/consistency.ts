import { Refusal } from "../../model/refusal.ts";
import type { Catalogue } from "./catalogue.ts";
import { within } from "./within.ts";

/** As long as Consul waits for a leader. */
const CONFIRMED_WITHIN_MS = 7000;
/** Fabio makes one call after another, and its routes wait for them all. */
const CONFIRMED_FOR_FABIO_WITHIN_MS = 2000;
/** Longer than its blocking query. */
const FABIO_RETURNS_WITHIN_MS = 600_000;

/**
 * A `consistent` call fails unless the region confirms the node's copy, as it does in a Consul without a leader.
 * Fabio alone is excused: it always asks for `consistent`, and has no routes to a service whose call has failed.
 */
export class Consistency {
  readonly #node: { readonly cutOffForMs: number | null };
  readonly #catalogue: Catalogue;
  #expectsFabioUntilMs = 0;

  constructor(node: { readonly cutOffForMs: number | null }, catalogue: Catalogue) {
    this.#node = node;
    this.#catalogue = catalogue;
  }

  /** False if the call is to be answered all the same. */
  async confirm(path: string, closed: AbortSignal): Promise<boolean> {
    const isFabios = this.#isFabios(path);
    const patience = within(isFabios ? CONFIRMED_FOR_FABIO_WITHIN_MS : CONFIRMED_WITHIN_MS, closed);
    const isConfirmed = this.#node.cutOffForMs === null && (await this.#catalogue.confirm(patience));
    if (isConfirmed || isFabios) return isConfirmed;
    throw new Refusal(
      503,
      "No cluster leader: the control plane cannot confirm this node's copy; ask without consistent",
    );
  }

  /** It reads every check, and then each service. */
  #isFabios(path: string): boolean {
    if (path === "/v1/health/state/any") {
      this.#expectsFabioUntilMs = performance.now() + FABIO_RETURNS_WITHIN_MS;
      return true;
    }
    return path.startsWith("/v1/catalog/service/") && performance.now() < this.#expectsFabioUntilMs;
  }
}
