import type { VNode } from "preact";
import { ENTRY_TYPES } from "../../model/history.ts";
import type { HistoryReply } from "../../model/replies/history.ts";
import { withQuery } from "../data/client.ts";
import { usePartialView } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace, hrefWith, navigate, useParameter } from "../navigation/location.ts";
import { Choice, Filter, type Option } from "../parts/fields.tsx";
import { PageHeading, Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Entries } from "./entries.tsx";

const PAGE_ENTRIES = 50;
/** In a busy region, a blocking query would answer at once each time. */
const REFRESH = { everyMs: 3000 };
const KINDS: Option[] = [["", "Any kind"], ...ENTRY_TYPES.map((type): Option => [type, type])];

/** Whose history it is. With neither a job nor a node, it is the cluster's. */
interface Subject {
  namespace: string;
  job?: string;
  node?: string;
}

function KindChoice(): VNode {
  const [kind] = useParameter("kind");
  const choose = (chosen: string): void => navigate(hrefWith({ kind: chosen, from: "" }));
  return <Choice label="Kind" value={kind} options={KINDS} onChange={choose} />;
}

function HistoryList(subject: Subject): VNode {
  const [kind] = useParameter("kind");
  const [from] = useParameter("from");
  const isPartial = usePartialView();
  const query = { ...subject, type: kind, per_page: PAGE_ENTRIES, next_token: from };
  const page = ({ Entries: entries, NextToken }: HistoryReply): VNode => {
    const none = isPartial ? "Nothing that your token may read is recorded" : "Nothing is recorded";
    return (
      <>
        {entries.length > 0 ? (
          <Entries entries={entries} />
        ) : (
          <Empty title={`${none}${NextToken ? " this far" : ""}`} />
        )}
        {isPartial && <p class="muted">What your token may not read is left out.</p>}
        {(from || NextToken) && (
          <nav class="actions" aria-label="Pages of the history">
            {from && <Link href={hrefWith({ from: "" })}>Newest</Link>}
            {NextToken && <Link href={hrefWith({ from: NextToken })}>Older</Link>}
          </nav>
        )}
      </>
    );
  };
  return (
    <Await value={useLive(withQuery("/drover/v1/history", query), REFRESH)} what="history">
      {page}
    </Await>
  );
}

export function HistoryPanel(subject: Subject): VNode {
  return (
    <Panel title="History" actions={<KindChoice />}>
      <HistoryList {...subject} />
    </Panel>
  );
}

export function HistoryPage(): VNode {
  // A job that has been purged or collected has no page, but its history is still here.
  const [job, setJob] = useParameter("job");
  const [, setFrom] = useParameter("from");
  const changeJob = (name: string): void => {
    setFrom("");
    setJob(name);
  };
  return (
    <>
      <PageHeading title="History">
        <Filter label="A job's whole name" value={job} onChange={changeJob} />
        <KindChoice />
      </PageHeading>
      <div class="panel">
        <HistoryList namespace={chosenNamespace()} job={job.trim()} />
      </div>
    </>
  );
}
