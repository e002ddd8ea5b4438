import { messageOf } from "../../model/error-message.ts";
import { Refusal } from "../../model/refusal.ts";
import { type SealedVariable, type Variable, variableKey } from "../../model/variable.ts";
import type { RecordStore } from "../../store/contract.ts";
import type { MemoryBudget } from "../state/memory-budget.ts";
import { LookupCache } from "./lookup-cache.ts";

/** One query takes no further variable once it has this much. */
const READ_BYTES = 2_000_000;
const ROW_BYTES = 400;

/** One query, which more variables may join until it is sent. */
interface Read {
  readonly keys: Set<string>;
  bytes: number;
  readonly found: Promise<ReadonlyMap<string, SealedVariable>>;
}

/** Reads variables' items from D1, once for all who want them at a time. They stay sealed: the region has no key. */
export class SealedVariables {
  readonly #store: RecordStore;
  readonly #cache: LookupCache<SealedVariable>;
  /** The read that will bring each variable at this index or a later one. */
  readonly #coming = new Map<string, { readonly modifyIndex: number; readonly read: Read }>();
  #open: Read | null = null;
  /** One query at a time, so that commits get their turns. */
  #last: Promise<unknown> = Promise.resolve();

  constructor(store: RecordStore, memory: MemoryBudget) {
    this.#store = store;
    this.#cache = new LookupCache(memory);
  }

  /** They must be committed. One that has changed since comes as it is now, and one that has gone is left out. */
  async read(variables: readonly Variable[]): Promise<SealedVariable[]> {
    const found = await Promise.all(variables.map((variable) => this.#one(variable)));
    return found.filter((sealed) => sealed !== undefined);
  }

  async #one(variable: Variable): Promise<SealedVariable | undefined> {
    const key = variableKey(variable);
    const { modifyIndex } = variable;
    const cached = this.#cache.get(key, modifyIndex);
    // To be sealed again with another key is no modification.
    if (cached && cached.variable.keyId === variable.keyId) return cached;
    let coming = this.#coming.get(key);
    if (!coming || coming.modifyIndex < modifyIndex) {
      if (!this.#open || this.#open.bytes >= READ_BYTES) this.#open = this.#nextRead();
      this.#open.keys.add(key);
      this.#open.bytes += ROW_BYTES + variable.bytes;
      coming = { modifyIndex, read: this.#open };
      this.#coming.set(key, coming);
    }
    return (await coming.read.found).get(key);
  }

  #nextRead(): Read {
    const read: Read = { keys: new Set(), bytes: 0, found: this.#last.then(() => this.#send(read)) };
    this.#last = read.found.then(
      () => {},
      () => {},
    );
    return read;
  }

  async #send(read: Read): Promise<ReadonlyMap<string, SealedVariable>> {
    if (this.#open === read) this.#open = null;
    try {
      const rows = await this.#store.readVariables([...read.keys]);
      const found = new Map(rows.map((sealed) => [variableKey(sealed.variable), sealed]));
      for (const [key, sealed] of found) {
        this.#cache.set(key, sealed.variable.modifyIndex, sealed, ROW_BYTES + (sealed.sealedItems?.length ?? 0));
      }
      return found;
    } catch (error) {
      throw new Refusal(503, `the region cannot read variables: ${messageOf(error)}`);
    } finally {
      for (const key of read.keys) if (this.#coming.get(key)?.read === read) this.#coming.delete(key);
    }
  }
}
