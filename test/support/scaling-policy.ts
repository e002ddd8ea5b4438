type Fields = Record<string, unknown>;

/** One `check` block in JSON, named after its query. */
export function targetValueCheck(query: string, strategy: Fields, check: Fields = {}) {
  return { [query]: [{ query, strategy: [{ "target-value": [strategy] }], ...check }] };
}
