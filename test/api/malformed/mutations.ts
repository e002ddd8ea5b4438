// Seeded ways to spoil a request.

const ODD_TEXTS = [
  ...["", " ", "*", "all", "..", "../..", "/", "%", "%zz", "%00", "%ff", "\u0000", "\r\nX: y", "\ud800", "é✓😀"],
  ...["__proto__", "constructor", "toString", "'; DROP TABLE jobs; --", '"', "\\", "$.a[", "${", "{{", "(", "[a-"],
  ...["-1", "0", "1.5", "1e400", "NaN", "true", "null", "9007199254740993", "99999999999999999999", "-5s", "9999999h"],
  ...["00000000-0000-0000-0000-000000000000", "a".repeat(300), "a/".repeat(3000)],
];
const ODD_NUMBERS = [0, -1, 1, 0.5, 65_536, 2 ** 31, 2 ** 53 - 1, 2 ** 53, 9e18, -9e18, 1e308, 5e-324];
const ODD_JSON = [
  "null",
  "true",
  "[]",
  "{}",
  "[null]",
  "[[]]",
  "[{}]",
  '{"":""}',
  '{"__proto__":{"a":1}}',
  '{"a":null}',
];
const NOT_JSON = ["{", "[", "\u0000", "nul", "<a/>", '{"a":1}}', `${"[".repeat(20_000)}${"]".repeat(20_000)}`];

export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** Park and Miller's generator. */
  below(bound: number) {
    this.#state = (this.#state * 48_271) % 2_147_483_647;
    return this.#state % bound;
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)];
  }

  oddText() {
    return this.pick(ODD_TEXTS);
  }

  /** Mostly of the same type, as that gets past a schema's first check. */
  oddValue(like: unknown) {
    const type = this.below(3) > 0 ? typeof like : this.pick(["string", "number", "object", "object"]);
    if (type === "number") return this.pick(ODD_NUMBERS);
    return type === "string" ? this.oddText() : JSON.parse(this.pick(ODD_JSON));
  }
}

function placesIn(value: unknown): [object, string][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [[value, key], ...placesIn(child)]);
}

function set(parent: object, key: string, value: unknown) {
  Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The text of a valid body, with one thing wrong. */
export function spoiled(dice: Dice, valid: unknown): string | Uint8Array {
  const text = JSON.stringify(valid);
  const copy = JSON.parse(text);
  const places = placesIn(copy);
  const way = dice.below(places.length > 0 ? 20 : 4);
  if (way === 0) return dice.pick(NOT_JSON);
  if (way === 1) return text.slice(0, dice.below(text.length));
  if (way === 2) return Uint8Array.from(Buffer.from(text), (byte) => (dice.below(20) === 0 ? dice.below(256) : byte));
  if (way === 3) return JSON.stringify(dice.oddValue(null));

  const [parent, key] = dice.pick(places);
  if (way < 6) delete parent[key];
  else if (way < 8) set(parent, Array.isArray(parent) ? `${parent.length}` : dice.oddText(), parent[key]);
  else set(parent, key, dice.oddValue(parent[key]));
  return JSON.stringify(copy);
}

/** A value of the shape that a JSON schema describes, with every field. */
export function exampleOf(schema) {
  const [choice] = schema.anyOf ?? schema.oneOf ?? [];
  if (choice) return exampleOf(choice);
  if (schema.enum || schema.const) return schema.const ?? schema.enum.at(-1);
  if (schema.properties) {
    return Object.fromEntries(Object.entries(schema.properties).map(([key, field]) => [key, exampleOf(field)]));
  }
  const entry = () => (schema.additionalProperties ? exampleOf(schema.additionalProperties) : "a");
  if (schema.type === "object") return { a: entry() };
  if (schema.type === "array") return [exampleOf(schema.items)];
  return { boolean: false, integer: 1, number: 1 }[[schema.type].flat()[0]] ?? "a";
}
