/** Of a template's text, of its output, and of any one value on the way. */
export const MAX_TEXT_LENGTH = 16 * 1024 * 1024;
const MAX_LIST_LENGTH = 1_000_000;
/** Of blocks and parentheses, of template calls, and of values inside values. */
export const MAX_NESTING = 100;
/** A step is one action, one turn of a loop, one function call, or 64 bytes that a function made. */
export const MAX_STEPS = 2_000_000;
export const BYTES_PER_STEP = 64;
/** Rendering holds up the whole agent, and one step may be a costly one, such as a regular expression. */
export const MAX_RENDER_MS = 5000;

/** Call before making a text, when its length can be known. */
export function checkTextLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw new Error(`the text would pass the limit of ${MAX_TEXT_LENGTH} bytes`);
}

export function checkListLength(length: number): void {
  if (length > MAX_LIST_LENGTH) throw new Error(`the list would pass the limit of ${MAX_LIST_LENGTH} elements`);
}
