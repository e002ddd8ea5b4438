const MEBI = 1024 * 1024;

/** Characters in one job file, variable file or policy. */
export const MAX_SOURCE_LENGTH = 2 * MEBI;

/** Words, symbols and heredoc lines in one file, which bounds the memory that its syntax tree takes. */
export const MAX_TOKENS = 250_000;

/** Levels of blocks, brackets and templates in a file, and of lists and objects in a value. */
export const MAX_NESTING = 64;

/** Operators and local values that wait on one another, which bounds the call stack. */
export const MAX_EVALUATION_DEPTH = 400;

/** Characters in one value, and in all that a file gives. Each item of a collection counts as `ITEM_SIZE` more. */
export const MAX_VALUE_SIZE = 4 * MEBI;
export const ITEM_SIZE = 16;

/** Work for one file: a step for each expression, and one for each `SIZE_PER_STEP` characters handled. */
export const MAX_STEPS = 1_000_000;
export const SIZE_PER_STEP = 32;

/** Blocks in one file, once dynamic blocks are expanded. */
export const MAX_BLOCKS = 20_000;

export const MAX_LABELS = 8;
export const MAX_RANGE_LENGTH = 1024;
export const MAX_NUMBER_LENGTH = 400;
export const MAX_PATTERN_LENGTH = 1024;
export const MAX_BCRYPT_COST = 12;
