import type { Diff } from "../client/shapes.ts";
import { print } from "../terminal/print.ts";
import { styled, type Text } from "../terminal/text.ts";

const MARKS: Record<Diff["Type"], Text> = {
  Added: styled("green", "+ "),
  Deleted: styled("red", "- "),
  Edited: styled("yellow", "~ "),
  None: "  ",
};

function notes({ Annotations }: Diff): Text {
  return styled("dim", Annotations?.length ? ` (${Annotations.join(", ")})` : "");
}

function changeOf({ Type, Old = "", New = "" }: Diff): string {
  if (Type === "Edited") return `${JSON.stringify(Old)} => ${JSON.stringify(New)}`;
  return JSON.stringify(Type === "Deleted" ? Old : New);
}

/** The insides of a new or deleted job, group or task are all of it, so only `verbose` shows them. */
function printBlock(diff: Diff, kind: string, indent: string, verbose: boolean): void {
  const name = diff.ID ?? diff.Name ?? "";
  print(indent, MARKS[diff.Type], kind ? `${kind} ${JSON.stringify(name)}` : name, notes(diff));
  const inner = `${indent}  `;
  const changed = (parts: Diff[] | null | undefined): Diff[] => (parts ?? []).filter(({ Type }) => Type !== "None");
  if (verbose || !kind || diff.Type === "Edited") {
    for (const field of changed(diff.Fields))
      print(inner, MARKS[field.Type], `${field.Name}: ${changeOf(field)}`, notes(field));
    for (const object of changed(diff.Objects)) printBlock(object, "", inner, verbose);
  }
  for (const group of changed(diff.TaskGroups)) printBlock(group, "Group", inner, verbose);
  for (const task of changed(diff.Tasks)) printBlock(task, "Task", inner, verbose);
}

export function printJobDiff(diff: Diff, verbose = false): void {
  if (diff.Type === "None") print(`Job ${JSON.stringify(diff.ID)} is unchanged.`);
  else printBlock(diff, "Job", "", verbose);
}
