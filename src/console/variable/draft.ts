import type { FilledPath } from "../../model/replies/paths.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { VariableConflict, VariableStub } from "../../model/replies/variable.ts";
import { variablePathFault } from "../../model/variable.ts";
import { type ApiError, type Query, withQuery } from "../data/client.ts";

export type VariableName = Pick<VariableStub, "Namespace" | "Path">;
export type Item = readonly [name: string, value: string];

export interface Draft extends VariableName {
  /** The `ModifyIndex` of what was opened, or 0 if there was nothing. A save holds only if it is still that. */
  readonly index: number;
  readonly opened: readonly Item[];
  readonly items: readonly Item[];
}

export function variableRoute({ Namespace, Path }: VariableName, query: Query = {}): FilledPath<"/v1/var/:path"> {
  return withQuery(pathTo("/v1/var/:path", Path.split("/")), { namespace: Namespace, ...query });
}

export function draftOf({ Namespace, Path, ModifyIndex, Items }: VariableConflict): Draft {
  const opened = Object.entries(Items ?? {});
  return { Namespace, Path, index: ModifyIndex, opened, items: opened.length > 0 ? opened : [["", ""]] };
}

export function emptyDraft(name: VariableName): Draft {
  return draftOf({ ...name, CreateIndex: 0, ModifyIndex: 0 });
}

/** A row that was left blank is no item. */
export function filledItems({ items }: Draft): Item[] {
  return items.filter(([name, value]) => name !== "" || value !== "");
}

/** Why it cannot be saved, if it cannot. */
export function faultOf(draft: Draft): string | null {
  const pathFault = variablePathFault(draft.Path);
  if (pathFault) return `This path cannot be used: ${pathFault}.`;
  const names = filledItems(draft).map(([name]) => name);
  if (names.includes("") && !new Map(draft.opened).has("")) return "An item has a value and no name.";
  const twice = names.find((name, position) => names.indexOf(name) < position);
  if (twice !== undefined) return `Two items are named “${twice}”.`;
  return names.length === 0 ? "A variable needs at least one item." : null;
}

/** The variable as it is now, if that is why a write was refused. A lock's refusal is plain text. */
export function conflictIn({ status, message }: ApiError): VariableConflict | null {
  return status === 409 && message.startsWith("{") ? JSON.parse(message) : null;
}

/** The names of the items that were added, changed or removed. */
export function changedNames(before: readonly Item[], after: readonly Item[]): string[] {
  const [old, now] = [new Map(before), new Map(after)];
  return [...new Set([...old.keys(), ...now.keys()])].filter((name) => old.get(name) !== now.get(name));
}

export function isChanged(draft: Draft): boolean {
  const items = filledItems(draft);
  return items.length !== draft.opened.length || changedNames(draft.opened, items).length > 0;
}

/** The draft's own changes, made on top of what someone else has saved. If they deleted it, the draft stays whole. */
export function rebased(draft: Draft, theirs: Draft): Draft {
  if (theirs.index === 0) return { ...theirs, items: draft.items };
  const own = new Set(changedNames(draft.opened, filledItems(draft)));
  const items = [...theirs.opened.filter(([name]) => !own.has(name)), ...draft.items.filter(([name]) => own.has(name))];
  return { ...theirs, items };
}
