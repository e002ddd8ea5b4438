import type { EventDraft } from "../drivers/driver.ts";

/**
 * Where an allocation is on this node. It is not saved: a restarted agent goes through the phases from the first, and
 * each skips what the saved progress says is done. An order to stop is not a phase, as it can come during any of them.
 */
export type Phase =
  /** It waits for as long as the region says `prepare`. */
  | { readonly name: "waiting" }
  /** Aborting `retries` lets the pulls under way finish, and begins no more. */
  | { readonly name: "pulling"; readonly retries: AbortController }
  /** It gets its folders, disk, network and hooks. */
  | { readonly name: "setting up" }
  /** It looks for the tasks that an earlier agent started, even after a failure, as they must then be ended. */
  | { readonly name: "recovering"; readonly failure: EventDraft | null }
  | { readonly name: "running" }
  /** All its tasks are being stopped, to go through their lifecycle again. */
  | { readonly name: "restarting"; readonly done: Promise<void> }
  /** All but its `poststop` tasks are being ended. A failure ends those too. */
  | { readonly name: "stopping"; readonly failure: EventDraft | null }
  | { readonly name: "poststop" }
  | { readonly name: "tearing down" }
  | { readonly name: "finished" }
  | { readonly name: "uploading"; readonly upload: AbortController }
  /** The agent is exiting, and leaves the rest to the next one. */
  | { readonly name: "halted"; readonly hadRecovered: boolean };

const NEXT: Record<Phase["name"], readonly Phase["name"][]> = {
  waiting: ["pulling", "setting up", "halted"],
  pulling: ["waiting", "recovering", "halted"],
  "setting up": ["recovering", "halted"],
  recovering: ["running", "stopping", "halted"],
  running: ["restarting", "stopping", "halted"],
  restarting: ["running", "stopping", "halted"],
  stopping: ["poststop", "halted"],
  poststop: ["tearing down", "halted"],
  "tearing down": ["finished", "halted"],
  finished: ["uploading"],
  uploading: ["finished"],
  halted: [],
};

/** Gives the phase that now holds. Work that was under way when the agent halted may end later, and leads nowhere. */
export function transition(from: Phase, to: Phase): Phase {
  if (from.name === "halted") return from;
  if (!NEXT[from.name].includes(to.name)) throw new Error(`an allocation cannot go from ${from.name} to ${to.name}`);
  return to;
}

/** Whether this agent knows which of the tasks run. */
export function hasRecovered(phase: Phase): boolean {
  if (phase.name === "halted") return phase.hadRecovered;
  return !["waiting", "pulling", "setting up", "recovering"].includes(phase.name);
}
