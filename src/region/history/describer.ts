import type { Note } from "../../model/history.ts";
import type { Kind, Records } from "../../model/records.ts";
import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import type { Context } from "../core/context.ts";

/**
 * Says what a command has done, just after its handler. It picks what to say from the input field by field, and never
 * a value that may be a secret.
 */
export type Describer<Name extends CommandName> = (
  input: CommandInput<Name>,
  result: CommandResult<Name>,
  context: Context,
) => Note | readonly Note[];

export type Describers<Names extends CommandName> = { readonly [Name in Names]: Describer<Name> };

/** For a command of which `effects.ts` or `incidents.ts` tells all. */
export const byItsEffects = (): Note[] => [];

/** A record as the command found it. */
export function asItWas<K extends Kind>({ state }: Context, kind: K, key: string): Records[K] | undefined {
  const change = state.journal.find((each) => each.kind === kind && each.key === key);
  return change ? (change.previous as Records[K] | undefined) : state.get(kind, key);
}

/** "Created" or "Updated", for a command that has put the record. */
export function putVerb(context: Context, kind: Kind, key: string): string {
  return asItWas(context, kind, key) ? "Updated" : "Created";
}
