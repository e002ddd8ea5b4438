import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printColumns, printHeading, printTable } from "../terminal/table.ts";
import { styled } from "../terminal/text.ts";
import { compareNames, counted, shortId } from "../terminal/wording.ts";
import { type Listing, MAX_LISTED } from "./listing.ts";
import type { RestorePreview } from "./preview.ts";
import type { Start, Stop } from "./work-changes.ts";

/** Unless `--verbose` asks for all that were listed. */
const MAX_ROWS = 20;
const MAX_NAMES = 5;

const ITEM_LISTS = [
  "Jobs",
  "Variables",
  "Tokens",
  "Policies",
  "Roles",
  "AuthMethods",
  "BindingRules",
  "Namespaces",
  "Quotas",
  "Intentions",
  "Pools",
  "Volumes",
  "Nodes",
] as const;

export function printPreview(preview: RestorePreview, options: ClientOptions): void {
  printWork("Stops", preview.Stops, options);
  printWork("Starts", preview.Starts, options);
  printWork("May start", preview.MayStart, options);
  printItems(preview, options);
  print();
  print(styled("bold", tally(preview)));
}

/** What becomes of the work, in a sentence or two. */
export function tally(preview: RestorePreview): string {
  const { Cluster, Stops, Starts, MayStart, Kept, Finished, AsInSnapshot, Abandoned } = preview;
  const asSaved = `be as in the snapshot, which has ${counted(AsInSnapshot, "allocation")} running.`;
  if (Cluster === "empty") return `The region has no jobs and no nodes. Everything will ${asSaved}`;
  if (Cluster === "other") {
    const left = `Its nodes will take no more orders, and leave ${counted(Abandoned, "allocation")} running unmanaged.`;
    return `The region is another cluster than the snapshot's. ${left} The region will ${asSaved}`;
  }
  const parts = [`${counted(Stops.Count, "allocation")} to stop`, `${Starts.Count} to start`];
  if (MayStart.Count > 0) parts.push(`${MayStart.Count} that may start`);
  parts.push(`${Kept} to keep`);
  if (Finished > 0) parts.push(`${Finished} finished since and not run again`);
  return `${parts.join(", ")}.`;
}

function printWork(title: string, { Count, Listed }: Listing<Start | Stop>, options: ClientOptions): void {
  if (Count === 0) return;
  const shown = Listed.toSorted((a, b) => compareNames(a.Name, b.Name)).slice(
    0,
    options.verbose ? MAX_LISTED : MAX_ROWS,
  );
  const hasNamespaces = shown.some(({ Namespace }) => Namespace !== "default");
  printHeading(title);
  printTable(shown, {
    ID: (row) => ("AllocID" in row ? shortId(row.AllocID, options) : ""),
    Namespace: (row) => (hasNamespaces ? row.Namespace : ""),
    Name: (row) => row.Name,
    Node: (row) => row.Node,
    Reason: (row) => row.Reason,
  });
  if (Count > shown.length) print(`And ${Count - shown.length} more.`);
}

function printItems(preview: RestorePreview, options: ClientOptions): void {
  const fates = ITEM_LISTS.flatMap((list): [string, Listing<string>][] => {
    const label = list.replace(/\B[A-Z]/, (initial) => ` ${initial.toLowerCase()}`);
    return [
      [`${label} that are lost`, preview[list].Lost],
      [`${label} that come back`, preview[list].Back],
      [`${label} whose changes are undone`, preview[list].Changed],
    ];
  });
  fates.push(["Nodes that joined since, and stay", preview.Nodes.Joined]);
  const rows = fates.filter(([, { Count }]) => Count > 0).map(([fate, names]) => [fate, namesIn(names, options)]);
  if (rows.length === 0) return;
  printHeading("Records");
  printColumns(rows);
}

function namesIn({ Count, Listed }: Listing<string>, { verbose }: ClientOptions): string {
  const shown = Listed.toSorted(compareNames).slice(0, verbose ? MAX_LISTED : MAX_NAMES);
  return shown.join(", ") + (Count > shown.length ? ` and ${Count - shown.length} more` : "");
}
