import type { DrizzleD1Database } from "drizzle-orm/d1";
import { decode } from "../model/codec.ts";
import type { SealedVariable } from "../model/variable.ts";
import { isAmong } from "./conditions.ts";
import { variables } from "./schema.ts";

export async function readVariables(db: DrizzleD1Database, keys: readonly string[]): Promise<SealedVariable[]> {
  const rows = await db
    .select({ body: variables.body, details: variables.details })
    .from(variables)
    .where(isAmong(variables.key, JSON.stringify(keys)));
  return rows.map(({ body, details }) => ({ variable: decode("variable", body), sealedItems: details ?? "" }));
}
