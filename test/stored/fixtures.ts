import { join } from "node:path";
import { ROOT } from "../support/programs.ts";

/** A folder for each version. The secrets in them were made for these tests, and open nothing else. */
export const FIXTURES = join(ROOT, "test/fixtures/stored");
export const ROOT_SECRET = "the-stored-fixtures-root-secret";
export const NODE = "stored";
/** A second node, which was disconnected when the fixture was made. */
export const AWAY_NODE = "away";
/** A deadline this long is still ahead whenever a fixture is opened. */
export const CENTURY_NS = 100 * 365 * 86_400 * 1e9;
