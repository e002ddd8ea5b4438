import type { Allocation, AllocationFields, Intentions } from "../../model/allocation.ts";
import { ownsVersion } from "../../model/job-record.ts";
import { sameData } from "../../model/same-data.ts";
import type { Draft } from "../allocate/draft.ts";
import { membersOf, type Slot, type SlotKey, type SlotState, slotKeyOf } from "./slot.ts";
import { EMPTY, type Transition, withMember } from "./transitions.ts";

interface OpenSlot extends Slot {
  state: SlotState;
  readonly allocIds: string[];
}

/** One job's slots, read from its allocations' roles. Changes go through here to the draft, so that the two agree. */
export class JobSlots {
  /** These have a role and no slot, as their job was purged or their slot's holder is gone. */
  readonly strays: Allocation[] = [];
  readonly #draft: Draft;
  readonly #byGroup = new Map<string, Map<SlotKey, OpenSlot>>();

  constructor(draft: Draft) {
    this.#draft = draft;
    const job = draft.view.job(draft.job);
    const beside: Allocation[] = [];
    for (const alloc of draft.view.allocationsOfJob(draft.job)) {
      this.#of(alloc).allocIds.push(alloc.id);
      if (!alloc.role) continue;
      if (!job || !ownsVersion(job, alloc.versionId)) this.strays.push(alloc);
      else if (alloc.role === "holder") this.#read(alloc);
      else beside.push(alloc);
    }
    for (const alloc of beside) this.#read(alloc);
  }

  get groups(): string[] {
    return [...this.#byGroup.keys()];
  }

  /** Those that have allocations, or have been asked for. */
  ofGroup(group: string): Slot[] {
    return [...(this.#byGroup.get(group)?.values() ?? [])];
  }

  at(group: string, key: SlotKey): Slot {
    return this.#at(group, key);
  }

  apply(slot: Slot, { state, dismissed, admitted }: Transition): void {
    const open = slot as OpenSlot;
    for (const { alloc } of dismissed) this.#draft.put(alloc);
    if (admitted) {
      open.allocIds.push(admitted.id);
      this.#draft.add(admitted);
    }
    for (const alloc of membersOf(state)) if (alloc !== admitted) this.#draft.put(alloc);
    open.state = state;
  }

  /** For a change that leaves its role as it is. */
  put(alloc: Allocation): void {
    this.#draft.put(alloc);
    const slot = this.#of(alloc);
    if (alloc.role && slot.state[alloc.role]?.id === alloc.id) slot.state = withMember(slot.state, alloc) ?? slot.state;
  }

  /** If the fields all have those values already, nothing is recorded. */
  amend(alloc: Allocation, fields: Partial<AllocationFields>): void {
    const latest = this.#draft.latest(alloc);
    if (differs(latest, fields)) this.put({ ...latest, ...fields });
  }

  /** As `amend`. Nothing is intended for an allocation that has been stopped. */
  intend(alloc: Allocation, intentions: Intentions): void {
    const latest = this.#draft.latest(alloc);
    if (latest.desired === "run" && differs(latest, intentions)) this.put({ ...latest, ...intentions });
  }

  #read(alloc: Allocation): void {
    const slot = this.#of(alloc);
    if (alloc.role && slot.state[alloc.role]) {
      throw new Error(`a slot of group "${alloc.group}" has two allocations as ${alloc.role}`);
    }
    const state = withMember(slot.state, alloc);
    if (state) slot.state = state;
    else this.strays.push(alloc);
  }

  #of(alloc: Allocation): OpenSlot {
    return this.#at(alloc.group, slotKeyOf(alloc));
  }

  #at(group: string, key: SlotKey): OpenSlot {
    let slots = this.#byGroup.get(group);
    if (!slots) {
      slots = new Map();
      this.#byGroup.set(group, slots);
    }
    let slot = slots.get(key);
    if (!slot) {
      const [index, nodeId] = typeof key === "number" ? [key, null] : [0, key];
      slot = { group, index, nodeId, state: EMPTY, allocIds: [] };
      slots.set(key, slot);
    }
    return slot;
  }
}

function differs(alloc: Allocation, fields: Partial<AllocationFields> | Intentions): boolean {
  return Object.entries(fields).some(([name, value]) => !sameData(alloc[name as keyof Allocation], value));
}
