import { log } from "../log.ts";
import { allowedCores } from "./cores.ts";

/** Holds one running task to the given cores. */
type Confine = (cores: readonly number[]) => void | Promise<void>;

/** The cores that no allocation has reserved, on which every task without `cores` runs. */
export class SharedCores {
  readonly #all: () => readonly number[];
  readonly #reservations = new Set<{ readonly cores: readonly number[] }>();
  /** With each follower's latest change, after which the next one comes. */
  readonly #followers = new Map<Confine, Promise<void>>();
  #withheld: readonly number[] = [];

  constructor(all: () => readonly number[]) {
    this.#all = all;
  }

  /** Keeps every task off these cores. It is called before any task is started or found. */
  withhold(cores: readonly number[]): void {
    this.#withheld = cores;
  }

  /** A task has to run somewhere, so with every core reserved these are all that are not withheld. */
  get current(): readonly number[] {
    const reserved = new Set([...this.#reservations].flatMap(({ cores }) => cores));
    const offered = this.#all().filter((core) => !this.#withheld.includes(core));
    const free = offered.filter((core) => !reserved.has(core));
    return free.length > 0 ? free : offered;
  }

  /** Resolves once the other tasks have left the cores, to a function that gives them back. */
  async reserve(cores: readonly number[]): Promise<() => void> {
    const reservation = { cores };
    this.#reservations.add(reservation);
    await this.#tellAll();
    return () => {
      if (this.#reservations.delete(reservation)) void this.#tellAll();
    };
  }

  /** Calls `confine` whenever the cores are no longer those that it `has`, until `ended` settles. */
  follow(has: readonly number[] | null, confine: Confine, ended: Promise<unknown>): void {
    let applied = has?.join();
    const follower: Confine = async (cores) => {
      if (cores.join() === applied) return;
      // A call that fails may have had its effect all the same.
      applied = undefined;
      await confine(cores);
      applied = cores.join();
    };
    this.#followers.set(follower, Promise.resolve());
    void this.#tell(follower);
    void ended.finally(() => this.#followers.delete(follower));
  }

  async #tellAll(): Promise<void> {
    await Promise.all([...this.#followers.keys()].map((follower) => this.#tell(follower)));
  }

  #tell(follower: Confine): Promise<void> {
    const told = Promise.resolve(this.#followers.get(follower))
      .then(() => (this.#followers.has(follower) ? follower(this.current) : undefined))
      .catch((error) => log("cannot keep a task off the reserved cores", error));
    this.#followers.set(follower, told);
    return told;
  }
}

export const sharedCores = new SharedCores(allowedCores);
