/** Up to this many ids of one plan are wholly random, so that a person tells them apart at a glance. */
const SCATTERED_IDS = 100;
const SHORT_ID_DIGITS = 8;

/**
 * Ids for one plan's allocations. Past the first few, their short forms count up from a random start. They stay
 * distinct, and a large commit then rewrites a few pages of the index on ids instead of nearly all.
 */
export function allocationIds(newId: () => string): () => string {
  let issued = 0;
  let shortId = 0;
  return () => {
    const id = newId();
    if (++issued <= SCATTERED_IDS) {
      shortId = Number.parseInt(id.slice(0, SHORT_ID_DIGITS), 16);
      return id;
    }
    shortId = (shortId + 1) % 16 ** SHORT_ID_DIGITS;
    // Joining gives one flat string, where a template would keep both of its parts in memory.
    return [shortId.toString(16).padStart(SHORT_ID_DIGITS, "0"), id.slice(SHORT_ID_DIGITS)].join("");
  };
}
