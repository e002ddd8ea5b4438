import type { VNode } from "preact";
import { authorInWords } from "../../model/author-in-words.ts";
import type { HistoryEntryReply } from "../../model/replies/history.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";
import { dateOf, shortId } from "../parts/format.ts";
import { Table } from "../parts/table.tsx";

const TONES: Partial<Record<HistoryEntryReply["Type"], Tone>> = {
  failure: "bad",
  restart: "warn",
  hold: "warn",
  exec: "warn",
  deployment: "busy",
  scaling: "busy",
  drain: "busy",
};

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function What({ entry: { Message, Reason, Stderr } }: { entry: HistoryEntryReply }): VNode {
  return (
    <>
      {Message}
      {Reason && <div class="muted">{Reason}</div>}
      {Stderr === null && <div class="muted">Your token may not read what it wrote to stderr.</div>}
      {Stderr && (
        <details>
          <summary>The end of its stderr</summary>
          <pre class="diff">{Stderr}</pre>
        </details>
      )}
    </>
  );
}

function About({ entry }: { entry: HistoryEntryReply }): VNode {
  const { JobID, AllocID, NodeID, NodeName } = entry;
  return (
    <span class="subjects">
      {JobID && <Link href={pages.job(entry)}>{JobID}</Link>}
      {AllocID && <Link href={pages.allocation(AllocID)}>{shortId(AllocID)}</Link>}
      {NodeID && <Link href={pages.node(NodeID)}>{NodeName || shortId(NodeID)}</Link>}
    </span>
  );
}

export function Entries({ entries }: { entries: readonly HistoryEntryReply[] }): VNode {
  return (
    <Table
      rows={entries}
      keyOf={(entry) => entry.ID}
      step={Infinity}
      columns={{
        When: ({ Time }) => <time dateTime={Time}>{moments.format(dateOf(Time))}</time>,
        Kind: ({ Type }) => <Badge word={Type} tone={TONES[Type] ?? "quiet"} />,
        What: (entry) => <What entry={entry} />,
        About: (entry) => <About entry={entry} />,
        Namespace: (entry) => entry.Namespace || null,
        By: ({ Author }) => authorInWords(Author),
      }}
    />
  );
}
