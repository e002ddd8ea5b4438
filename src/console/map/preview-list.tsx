import type { VNode } from "preact";
import type { AllocationNote, Move } from "../../model/replies/previews.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { counted, figure } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";
import type { Preview } from "./overlay.ts";

export function previewSummary({ Moves, Stranded, Waits = [], Stops = [], Hidden }: Preview): string {
  const others = Object.entries({ stranded: Stranded, "left to finish": Waits, stopped: Stops })
    .filter(([, notes]) => notes.length > 0)
    .map(([words, notes]) => `${figure(notes.length)} ${words}`);
  // Those that are hidden may be moves too.
  const moves = Moves.length > 0 || !Hidden ? [counted(Moves.length, "move")] : [];
  const hidden = Hidden ? [`${counted(Hidden, "allocation")} that your token may not read`] : [];
  return [...moves, ...others, ...hidden].join(", ");
}

export function HiddenWork({ preview }: { preview: Preview }): VNode | null {
  if (!preview.Hidden) return null;
  return <p class="notice warn">What your token may not read will move, stop or be stranded. Which, is not shown.</p>;
}

export function PreviewList({ preview }: { preview: Preview }): VNode {
  const labelled = (
    word: string,
    entries: readonly (Move | AllocationNote)[] = [],
  ): [string, Move | AllocationNote][] => entries.map((entry) => [word, entry]);
  const [entries, more] = useFirst(
    [
      ...labelled("stranded", preview.Stranded),
      ...labelled("move", preview.Moves),
      ...labelled("waits", preview.Waits),
      ...labelled("stops", preview.Stops),
    ],
    30,
  );
  return (
    <section class="dry-run" aria-label="Dry run">
      <h3>Dry run: {previewSummary(preview)}</h3>
      <HiddenWork preview={preview} />
      <ul>
        {entries.map(([word, entry]) => (
          <li key={entry.AllocID}>
            <div>
              <Link href={pages.allocation(entry.AllocID)}>{entry.Name}</Link>
              <Badge word={word} />
            </div>
            <span>{"To" in entry ? `${entry.From} → ${entry.To}` : `on ${entry.Node}`}</span>
            <span class="muted">{entry.Reason}</span>
            {"To" in entry && entry.DiskLeftBehind && <Badge word="its disk is left behind" tone="warn" />}
          </li>
        ))}
      </ul>
      {more}
    </section>
  );
}
