/** The simulation's only source of chance (Mulberry32), so that a seed replays a run exactly. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1);
  }

  fraction() {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  /** Both ends are included. */
  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(items: readonly [T, ...T[]]): T;
  pick<T>(items: readonly T[]): T | undefined;
  pick<T>(items: readonly T[]) {
    return items[this.between(0, items.length - 1)];
  }

  some<T>(items: readonly T[], probability: number) {
    return items.filter(() => this.chance(probability));
  }

  id() {
    const word = () => (this.between(0, 2 ** 32 - 1) + 2 ** 32).toString(16).slice(1);
    const [first, second, third] = [word(), word(), word()];
    return `${first}-${second.slice(0, 4)}-${second.slice(4)}-${third.slice(0, 4)}-${third.slice(4)}${word()}`;
  }
}
