import type { VNode } from "preact";
import type { BlockDiff } from "../../model/job/diff-blocks.ts";
import type { DiffType, FieldDiff, JobDiff } from "../../model/replies/diff.ts";
import { useFirst } from "../parts/table.tsx";

const SIGNS: Record<DiffType, string> = { Added: "+", Deleted: "−", Edited: "~", None: " " };

interface Line {
  type: DiffType;
  depth: number;
  text: string;
  notes?: string[] | null;
}

function fieldLine({ Type, Name, Old, New, Annotations }: FieldDiff, depth: number): Line {
  const values = { Added: [New], Deleted: [Old], Edited: [Old, New], None: [New] }[Type];
  return { type: Type, depth, text: `${Name}: ${values.map((value) => `"${value}"`).join(" → ")}`, notes: Annotations };
}

function contentOf({ Fields, Objects }: BlockDiff, depth: number): Line[] {
  return [
    ...(Fields ?? []).filter(isChanged).map((field) => fieldLine(field, depth)),
    ...(Objects ?? [])
      .filter(isChanged)
      .flatMap((block) => [{ type: block.Type, depth, text: block.Name }, ...contentOf(block, depth + 1)]),
  ];
}

function isChanged({ Type }: { Type: DiffType }): boolean {
  return Type !== "None";
}

function linesOf(diff: JobDiff): Line[] {
  const groups = (diff.TaskGroups ?? [])
    .filter(isChanged)
    .flatMap((group) => [
      { type: group.Type, depth: 0, text: `Group "${group.Name}"` },
      ...contentOf(group, 1),
      ...(group.Tasks ?? [])
        .filter(isChanged)
        .flatMap((task) => [
          { type: task.Type, depth: 1, text: `Task "${task.Name}"`, notes: task.Annotations },
          ...contentOf(task, 2),
        ]),
    ]);
  return [...contentOf(diff, 0), ...groups];
}

export function Diff({ diff }: { diff: JobDiff }): VNode {
  const [lines, more] = useFirst(linesOf(diff), 40);
  if (lines.length === 0) return <p class="muted">The specification is the same.</p>;
  return (
    <div class="diff">
      {lines.map(({ type, depth, text, notes }, position) => (
        <div key={position} class={type.toLowerCase()} style={{ "--indent": `${2 + 2 * depth}ch` }}>
          {`${SIGNS[type]} ${"  ".repeat(depth)}${text}`}
          {notes?.length ? <span class="muted"> ({notes.join(", ")})</span> : null}
        </div>
      ))}
      {more}
    </div>
  );
}
