import { sum } from "../../model/counts.ts";
import { MAX_LOOKUP_BYTES } from "../../model/protocol/lookup.ts";
import { characterBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import type { RecordStore } from "../../store/contract.ts";
import {
  type CatalogueQuery,
  catalogueWatchKey,
  findInCatalogue,
  findVariables,
  type TaskLookup,
  taskAccessOf,
  type VariablesFound,
} from "../core/lookups.ts";
import type { SealedAnswer } from "../port.ts";
import type { State } from "../state/state.ts";
import { LookupCache } from "./lookup-cache.ts";
import { SealedVariables } from "./sealed-variables.ts";

/** Of a variable in a list, beside its items. */
const LISTED_VARIABLE_BYTES = 300;

/** An answer that may still lack the items of its variables. */
type Draft = Extract<SealedAnswer, { json: string }> | (VariablesFound & { readonly withItems: boolean });

/** Answers templates' lookups, at a cost in D1 queries that does not grow with the number of tasks that ask. */
export class Lookups {
  readonly #state: State;
  readonly #catalogue: LookupCache<string>;
  readonly #sealed: SealedVariables;

  constructor(state: State, store: RecordStore) {
    this.#state = state;
    this.#catalogue = new LookupCache(state.memory);
    this.#sealed = new SealedVariables(store, state.memory);
  }

  /** From memory, and so to be held for its commit, and then completed. */
  draft(lookup: TaskLookup): Draft[] {
    const access = taskAccessOf(this.#state, lookup);
    let bytes = 0;
    return lookup.queries.map((query) => {
      const draft =
        query.kind === "variable" || query.kind === "variables"
          ? { ...findVariables(this.#state, access, query), withItems: query.kind === "variable" || query.withItems }
          : this.#fromCatalogue(access.namespace, query);
      bytes += bytesOf(draft);
      if (bytes <= MAX_LOOKUP_BYTES) return draft;
      throw new Refusal(413, `the templates ask for more than ${MAX_LOOKUP_BYTES} bytes at once`);
    });
  }

  complete(drafts: readonly Draft[]): Promise<SealedAnswer[]> {
    return Promise.all(
      drafts.map(async (draft): Promise<SealedAnswer> => {
        if ("json" in draft) return draft;
        const { watchKey, denied, variables, withItems } = draft;
        const sealed = withItems ? await this.#sealed.read(variables) : variables.map((variable) => ({ variable }));
        return { watchKey, denied, sealed };
      }),
    );
  }

  #fromCatalogue(namespace: string, query: CatalogueQuery): Draft {
    const key = JSON.stringify([namespace, query]);
    const revision = this.#state.indexes.revisions[query.kind === "nodes" ? "node" : "service"];
    let json = this.#catalogue.get(key, revision);
    if (json === undefined) {
      json = JSON.stringify(findInCatalogue(this.#state, namespace, query));
      this.#catalogue.set(key, revision, json, characterBytes(json));
    }
    return { watchKey: catalogueWatchKey(namespace, query), json };
  }
}

function bytesOf(draft: Draft): number {
  if ("json" in draft) return draft.json.length;
  return sum(draft.variables.map(({ bytes }) => LISTED_VARIABLE_BYTES + (draft.withItems ? bytes : 0)));
}
