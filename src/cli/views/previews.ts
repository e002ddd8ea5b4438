import type {
  AllocationNote,
  DrainPreview,
  Move,
  PlannedVerdict,
  RebalancePreview,
  VerdictKind,
} from "../../model/replies/previews.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printHeading, printTable } from "../terminal/table.ts";
import { type Style, styled, type Text } from "../terminal/text.ts";
import { compareNames, counted, shortId } from "../terminal/wording.ts";

const VERDICTS: Record<VerdictKind, { style: Style; tally: string }> = {
  place: { style: "green", tally: "to place" },
  move: { style: "cyan", tally: "to move" },
  replace: { style: "yellow", tally: "to replace" },
  "in-place": { style: "cyan", tally: "to update in place" },
  stop: { style: "red", tally: "to stop" },
  blocked: { style: "red", tally: "blocked" },
  keep: { style: "dim", tally: "to keep" },
};

/** Beyond this many, the allocations that a plan leaves alone are only counted. */
const MAX_KEPT_SHOWN = 20;

function route(from: string, to: string): string {
  return from && to && from !== to ? `${from} -> ${to}` : from || to;
}

function diskNote(move: Pick<Move, "From" | "DiskLeftBehind" | "VolumesLeftBehind">): Text {
  const { From, DiskLeftBehind, VolumesLeftBehind } = move;
  if (!VolumesLeftBehind) return styled("yellow", DiskLeftBehind ? `left behind on ${From}` : "");
  const disk = DiskLeftBehind ? "disk and " : "";
  return styled("yellow", `${disk}volume ${VolumesLeftBehind.join(", ")} left behind on ${From}`);
}

export function printVerdicts(verdicts: readonly PlannedVerdict[], options: ClientOptions): void {
  const changes = verdicts.filter(({ Verdict }) => Verdict !== "keep");
  const shown = options.verbose || verdicts.length - changes.length <= MAX_KEPT_SHOWN ? verdicts : changes;
  const columns = {
    Verdict: ({ Verdict }: PlannedVerdict) => styled(VERDICTS[Verdict].style, Verdict),
    Name: (verdict: PlannedVerdict) => verdict.Name,
    ID: (verdict: PlannedVerdict) => shortId(verdict.AllocID, options),
    Node: (verdict: PlannedVerdict) => route(verdict.From, verdict.To),
    Data: diskNote,
    Reason: (verdict: PlannedVerdict) => verdict.Reason,
  };
  const sorted = shown.toSorted((a, b) => compareNames(`${a.Name} ${a.From || a.To}`, `${b.Name} ${b.From || b.To}`));
  printTable(sorted, columns, "No allocation changes.");
  if (verdicts.length === 0) return;

  const tallies = Object.entries(VERDICTS).flatMap(([kind, { tally }]) => {
    const count = verdicts.filter(({ Verdict }) => Verdict === kind).length;
    return count > 0 ? [`${count} ${tally}`] : [];
  });
  print();
  print(styled("bold", `Plan: ${tallies.join(", ")}.`));
}

function namespaceOf(items: readonly { Namespace: string }[]): (item: { Namespace: string }) => string {
  const matters = items.some(({ Namespace }) => Namespace !== "default");
  return (item) => (matters ? item.Namespace : "");
}

/** Prints nothing if there are no notes. */
export function printNotes(title: string, notes: readonly AllocationNote[], options: ClientOptions): void {
  if (notes.length === 0) return;
  printHeading(title);
  printTable(notes, {
    ID: (note) => shortId(note.AllocID, options),
    Namespace: namespaceOf(notes),
    Name: (note) => note.Name,
    Node: (note) => note.Node,
    Reason: (note) => note.Reason,
  });
}

export function printMoves({ Moves, Stranded }: RebalancePreview, options: ClientOptions): void {
  print(`${counted(Moves.length, "allocation")} to move, ${Stranded.length} stranded.`);
  if (Moves.length > 0) {
    printHeading("Moves");
    printTable(Moves, {
      ID: (move) => shortId(move.AllocID, options),
      Namespace: namespaceOf(Moves),
      Name: (move) => move.Name,
      Node: (move) => route(move.From, move.To),
      Surge: (move) => (move.Surge ? "yes" : ""),
      Data: diskNote,
      Reason: (move) => move.Reason,
    });
  }
  printNotes("Stranded: no other node can take these", Stranded, options);
}

export function printDrainPreview(preview: DrainPreview, options: ClientOptions): void {
  if (preview.Hidden) {
    const hidden = counted(preview.Hidden, "allocation");
    print(styled("yellow", `This drain concerns ${hidden} that the token may not read. Of the rest:`));
  }
  printMoves(preview, options);
  printNotes("Waits: these may end by themselves, until the deadline", preview.Waits, options);
  printNotes("Stops: these end and are not replaced", preview.Stops, options);
}
