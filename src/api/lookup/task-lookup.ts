import type { Answer, NodeSummary, OpenedVariable, Query } from "../../model/protocol/lookup.ts";
import { Refusal } from "../../model/refusal.ts";
import { ignoringRestart, isDiscoverable } from "../../model/service-registration.ts";
import { variableKey } from "../../model/variable.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Row } from "../../store/reader.ts";
import { summarizeServices } from "../../store/service-summaries.ts";
import { VariableCipher } from "../keyring/variable-cipher.ts";
import type { Call } from "../kit/route.ts";
import type { TaskAccess } from "./task-access.ts";

/** Of one reply. It is counted while reading, so that a wide prefix cannot fill the Worker's memory. */
export const MAX_LOOKUP_BYTES = 16_000_000;

/** Answers the queries of one request, for one task. */
export class TaskLookup {
  readonly #call: Call;
  readonly #task: TaskAccess;
  #bytes = 0;

  constructor(call: Call, task: TaskAccess) {
    this.#call = call;
    this.#task = task;
  }

  answer(query: Query): Promise<Answer> {
    switch (query.kind) {
      case "variable":
        return this.#variable(query.path);
      case "variables":
        return this.#variables(query.prefix, query.withItems);
      case "service":
        return this.#service(query.name, query.ignoreRestarts);
      case "services":
        return this.#services(query.ignoreRestarts);
      case "nodes":
        return this.#nodes();
    }
  }

  #counted<Found>(found: Found): Found {
    this.#bytes += JSON.stringify(found).length;
    if (this.#bytes <= MAX_LOOKUP_BYTES) return found;
    throw new Refusal(413, `the templates ask for more than ${MAX_LOOKUP_BYTES} bytes at once`);
  }

  async #open({ record, details }: Row<"variable">, withItems: boolean): Promise<OpenedVariable> {
    if (!withItems) return this.#counted({ ...record, items: [] });
    const cipher = await VariableCipher.of(this.#call.env, this.#call.region.name);
    return this.#counted({ ...record, items: await cipher.open(record, details) });
  }

  async #variable(path: string): Promise<Answer<"variable">> {
    const address = { namespace: this.#task.namespace, path };
    const absent = { watchKey: watchKey.one("variable", variableKey(address)), found: null };
    if (!this.#task.rights.onVariable(address, "read")) {
      // A policy that is attached to this namespace's tasks changes this key.
      return { watchKey: watchKey.inNamespace("variable", address.namespace), found: null, denied: true };
    }
    const row = await this.#call.store.getWithDetails("variable", variableKey(address));
    return { ...absent, found: row && (await this.#open(row, true)) };
  }

  async #variables(prefix: string, withItems: boolean): Promise<Answer<"variables">> {
    const { namespace, rights } = this.#task;
    const selection = { keyPrefix: variableKey({ namespace, path: prefix }), withDetails: withItems };
    const found: OpenedVariable[] = [];
    for await (const page of this.#call.store.pages("variable", selection)) {
      const visible = page.filter(({ record }) => rights.onVariable(record, withItems ? "read" : "list"));
      for (const row of visible) found.push(await this.#open(row, withItems));
    }
    return { watchKey: watchKey.inNamespace("variable", namespace), found };
  }

  async #service(name: string, ignoreRestarts = false): Promise<Answer<"service">> {
    const { namespace } = this.#task;
    const rows = await this.#call.store.all("service", { namespaces: [namespace], name });
    const all = rows.map(({ record }) => record);
    const found = ignoreRestarts ? all.map(ignoringRestart) : all.filter(({ restart }) => !restart?.down);
    return { watchKey: watchKey.serviceNamed(namespace, name), found: this.#counted(found) };
  }

  async #services(ignoreRestarts = false): Promise<Answer<"services">> {
    const { namespace } = this.#task;
    const summaries = await summarizeServices(this.#call.store, { namespaces: [namespace] }, (instance) =>
      isDiscoverable(ignoreRestarts ? ignoringRestart(instance) : instance),
    );
    return {
      watchKey: watchKey.inNamespace("service", namespace),
      found: this.#counted(summaries.get(namespace) ?? []),
    };
  }

  async #nodes(): Promise<Answer<"nodes">> {
    const found: NodeSummary[] = [];
    for await (const page of this.#call.store.pages("node", { fields: { status: "ready" } })) {
      found.push(...page.map(({ record: { id, name, address, datacenter } }) => ({ id, name, address, datacenter })));
    }
    return { watchKey: watchKey.all("node"), found: this.#counted(found) };
  }
}
