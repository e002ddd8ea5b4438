// Whole numbers in 7 bits a byte, the low ones first. The top bit says that another byte follows.
const BASE = 128;

/** Each is rounded. One that is missing takes a byte, as 0, so the others are written one higher. */
export function packed(numbers: readonly (number | undefined)[]): Uint8Array {
  const bytes: number[] = [];
  for (const number of numbers) {
    let rest = number === undefined ? 0 : Math.round(number) + 1;
    for (; rest >= BASE; rest = Math.floor(rest / BASE)) bytes.push(BASE + (rest % BASE));
    bytes.push(rest);
  }
  return Uint8Array.from(bytes);
}

export class Unpacker {
  readonly #bytes: Uint8Array;
  #position = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  optional(): number | undefined {
    let value = 0;
    for (let weight = 1; ; weight *= BASE) {
      const byte = this.#bytes[this.#position++] ?? 0;
      value += (byte % BASE) * weight;
      if (byte < BASE) return value === 0 ? undefined : value - 1;
    }
  }

  next(): number {
    return this.optional() ?? 0;
  }

  skip(count: number): void {
    for (let left = count; left > 0; ) {
      if ((this.#bytes[this.#position++] ?? 0) < BASE) left--;
    }
  }
}
