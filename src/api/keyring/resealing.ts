// After a full rotation, what older keys have sealed is sealed again, a page at a time.
import { activeKey, keyIdOf, SEALED_KINDS, type SealedKind } from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import type { CommandInput } from "../../region/commands.ts";
import type { Row } from "../../store/reader.ts";
import type { RegionClient } from "../kit/region-client.ts";
import { type KeyUser, keyringOf, readKeys } from "./key-store.ts";
import { sealerOf, unseal } from "./sealing.ts";

const PAGE_ROWS = 100;
const STEP_LENGTH = 500_000;
/** By then most writes that were sealed just before the rotation have landed. */
const FIRST_STEP_MS = 1000;
const AFTER_ANY_COMMAND_MS = 60_000;

/** How far one pass through all sealed values has come. */
export interface Pass {
  readonly keyIds: readonly string[];
  readonly kind: SealedKind;
  /** The key of the first record that is left. */
  readonly from?: string;
  /** How many values it has had to leave as they were. */
  readonly unopened: number;
}

type Resealer = KeyUser & { readonly region: RegionClient };
type Resealed = CommandInput<"resealValues">["values"][number];

/** For a write that may leave keys to empty. The alarm is also set before it, as this request may not outlive it. */
export async function resealingAfter<Result>(user: KeyUser, write: () => Promise<Result>): Promise<Result> {
  await keyringOf(user).resealIn(AFTER_ANY_COMMAND_MS);
  const result = await write();
  await keyringOf(user).resealIn(FIRST_STEP_MS);
  return result;
}

/** Null if there is nothing to do. */
export async function beginPass(user: KeyUser): Promise<Pass | null> {
  const keyIds = (await readKeys(user)).keys.filter(({ isResealing }) => isResealing).map(({ id }) => id);
  return keyIds.length === 0 ? null : { keyIds, kind: SEALED_KINDS[0], unopened: 0 };
}

/** One that cannot be opened is left as it is, and so keeps its key from being removed. */
async function resealed(user: KeyUser, kind: SealedKind, rows: readonly Row<SealedKind>[]): Promise<Resealed[]> {
  const seal = await sealerOf(user);
  const values: Resealed[] = [];
  for (const { record, details, cursor: key } of rows) {
    try {
      const sealed = await seal(kind, key, await unseal(user, kind, key, details));
      values.push({ key, modifyIndex: record.modifyIndex, keyId: keyIdOf(record), sealed });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      console.error(`region ${user.region.name}: ${error.message}`);
    }
  }
  return values;
}

/** Gives what is left of the pass. A step may be taken twice. */
export async function takeStep(user: Resealer, pass: Pass): Promise<Pass | null> {
  const { keyIds, kind } = pass;
  const activeId = activeKey(await readKeys(user), Date.now()).id;
  const page = await firstPage(user, pass);
  // The last row begins the next step, unless it is the only one.
  let length = 0;
  const end = page.findIndex((row, at) => {
    length += row.length;
    return at > 0 && (length > STEP_LENGTH || at === page.length - 1);
  });
  const isDue = ({ record }: Row<SealedKind>): boolean =>
    keyIdOf(record) !== activeId && keyIds.includes(keyIdOf(record));
  const due = (end < 0 ? page : page.slice(0, end)).filter(isDue);
  const values = await resealed(user, kind, due);
  if (values.length > 0 && (await user.region.execute("resealValues", { kind, values })).missed > 0) return pass;
  const unopened = pass.unopened + due.length - values.length;
  if (end >= 0) return { keyIds, kind, from: page[end]?.cursor, unopened };

  const nextKind = SEALED_KINDS[SEALED_KINDS.indexOf(kind) + 1];
  if (nextKind !== undefined) return { keyIds, kind: nextKind, unopened };
  await user.region.execute("finishResealing", { keyIds, unopened });
  return null;
}

async function firstPage({ store }: KeyUser, { kind, from }: Pass): Promise<Row<SealedKind>[]> {
  for await (const page of store.pages(kind, { from, withDetails: true, pageRows: PAGE_ROWS })) return page;
  return [];
}
