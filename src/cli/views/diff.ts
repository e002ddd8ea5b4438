import type { DiffType, FieldDiff, JobDiff, ObjectDiff, TaskDiff, TaskGroupDiff } from "../../model/replies/diff.ts";
import { print } from "../terminal/print.ts";
import { styled, type Text } from "../terminal/text.ts";

type Block = JobDiff | TaskGroupDiff | TaskDiff | ObjectDiff;

const MARKS: Record<DiffType, Text> = {
  Added: styled("green", "+ "),
  Deleted: styled("red", "- "),
  Edited: styled("yellow", "~ "),
  None: "  ",
};

function notes(diff: Block | FieldDiff): Text {
  const annotations = "Annotations" in diff ? diff.Annotations : null;
  return styled("dim", annotations?.length ? ` (${annotations.join(", ")})` : "");
}

function changeOf({ Type, Old, New }: FieldDiff): string {
  if (Type === "Edited") return `${JSON.stringify(Old)} => ${JSON.stringify(New)}`;
  return JSON.stringify(Type === "Deleted" ? Old : New);
}

function changed<Part extends { Type: DiffType }>(parts: Part[] | null): Part[] {
  return (parts ?? []).filter(({ Type }) => Type !== "None");
}

/** The insides of a new or deleted job, group or task are all of it, so only `verbose` shows them. */
function printBlock(diff: Block, title: string, indent: string, verbose: boolean): void {
  print(indent, MARKS[diff.Type], title, notes(diff));
  if (verbose || diff.Type === "Edited") printInsides(diff, `${indent}  `);
}

function printInsides({ Fields, Objects }: Block, indent: string): void {
  for (const field of changed(Fields))
    print(indent, MARKS[field.Type], `${field.Name}: ${changeOf(field)}`, notes(field));
  for (const object of changed(Objects)) printBlock(object, object.Name, indent, true);
}

export function printJobDiff(diff: JobDiff, verbose = false): void {
  if (diff.Type === "None") {
    print(`Job ${JSON.stringify(diff.ID)} is unchanged.`);
    return;
  }
  printBlock(diff, `Job ${JSON.stringify(diff.ID)}`, "", verbose);
  for (const group of changed(diff.TaskGroups)) {
    printBlock(group, `Group ${JSON.stringify(group.Name)}`, "  ", verbose);
    for (const task of changed(group.Tasks)) printBlock(task, `Task ${JSON.stringify(task.Name)}`, "    ", verbose);
  }
}
