/** A JSON request body, unless its route allows more. */
export const MAX_BODY_BYTES = 1_000_000;
/** A request that carries a job and its source. */
export const MAX_LARGE_BODY_BYTES = 8_000_000;
/** A body that is refused or not needed is read this far before the reply, unless its sender falls silent. */
export const MAX_DISCARDED_BYTES = 256_000_000;
export const MAX_DISCARD_SILENCE_MS = 5000;
/** The default and the cap of a blocking query's `wait`. */
export const MAX_WAIT_MS = 300_000;
/** A larger `per_page` gets this many, and a token for the rest. */
export const MAX_PAGE_ITEMS = 2000;
/** A page ends early once its records come to this many characters. */
export const MAX_PAGE_LENGTH = 16_000_000;
/** Of the 1,000 that Cloudflare allows an invocation. The rest are left for what does not go through a reader. */
export const MAX_DIRECT_QUERIES = 800;
/** How many of a job's newest versions its history shows. */
export const MAX_VERSIONS_LISTED = 20;
/** How many matches a search gives for each kind of record. */
export const MAX_PREFIX_MATCHES = 20;
export const MAX_FUZZY_MATCHES = 100;
/** How many records of each kind a fuzzy search looks at. */
export const MAX_FUZZY_RECORDS = 5000;
/** The metadata of a pool, a namespace, a drain or a scaling event, and one change to a node's, as JSON. */
export const MAX_META_BYTES = 65_536;

/** An exec session with `ws_handshake`: its first message, and how long that may take to come. */
export const MAX_HANDSHAKE_LENGTH = 16_384;
export const HANDSHAKE_TIMEOUT_MS = 10_000;
/** The messages that follow it before the command has started, and those of the whole session in both directions. */
export const MAX_EARLY_INPUT_LENGTH = 1_000_000;
export const MAX_HANDSHAKE_SESSION_LENGTH = 16_000_000;

export const MAX_TAG_NAME_LENGTH = 128;
export const MAX_TAG_DESCRIPTION_LENGTH = 1000;
