import type { ComponentChildren, VNode } from "preact";
import type { ClusterMap, JobConcern, MapNode } from "../../model/replies/cluster-map.ts";
import { lapses } from "../data/lapses.ts";
import { CONCERN_BADGES } from "../job/concerns.tsx";
import { Link } from "../navigation/link.tsx";
import { parameter } from "../navigation/location.ts";
import { jobLabel, pages } from "../navigation/pages.ts";
import { DrainDeadline } from "../node/drain-deadline.tsx";
import { Badge, type Tone } from "../parts/badge.tsx";
import { counted } from "../parts/format.ts";
import { useShared } from "../parts/shared-value.ts";
import { useFirst } from "../parts/table.tsx";

const URGENCY: readonly Tone[] = ["bad", "warn", "busy"];
/** More silent nodes than this are one item, so that they do not crowd out the rest. */
const MOST_SILENT_LISTED = 3;

interface Item {
  word: string;
  tone: Tone;
  subject: string;
  text: ComponentChildren;
  remedy: string;
  href: string;
}

function aboutJob(concern: JobConcern): Item {
  const { Kind, JobID, Count, Reason } = concern;
  const item = { ...CONCERN_BADGES[Kind], subject: JobID, remedy: "Inspect", href: pages.job(concern) };
  const allocations = counted(Count, "allocation");
  const text = Count > 0 ? `${allocations}: ${Reason}` : Reason;
  switch (Kind) {
    case "blocked":
      return { ...item, text: `${allocations} unplaced${Reason && `: ${Reason}`}`, remedy: "See why" };
    case "misplaced":
      return { ...item, text, remedy: "Preview rebalance", href: pages.map({ rebalance: jobLabel(concern) }) };
    case "crashing":
    case "unhealthy":
    case "failed":
    case "held":
      return { ...item, text };
    case "deployment-failing":
      return { ...item, text: Count > 0 ? `${allocations} unhealthy. ${Reason}` : Reason };
    case "deployment-waiting":
      return { ...item, text, remedy: "Review" };
  }
}

function aboutDrain({ ID, Name: subject, Drain }: MapNode): Item[] {
  if (!Drain) return [];
  const cause = Drain.StuckOn || Drain.WaitingFor[0];
  const text = (
    <>
      {cause && `${cause}. `}
      <DrainDeadline at={Drain.Deadline} />
    </>
  );
  const item = { subject, text, remedy: "Inspect", href: pages.map({ select: ID }) };
  return [Drain.StuckOn ? { ...item, word: "stuck drain", tone: "bad" } : { ...item, word: "draining", tone: "busy" }];
}

function aboutSilence(nodes: readonly MapNode[]): Item[] {
  const silent = nodes.filter((node) => node.Status !== "ready");
  if (silent.length > MOST_SILENT_LISTED) {
    const subject = counted(silent.length, "node");
    const href = pages.map({ state: "down" });
    return [{ word: "nodes down", tone: "bad", subject, text: "have fallen silent", remedy: "Show them", href }];
  }
  return silent.map(({ ID, Name, Status }) => {
    const item = { subject: Name, text: "has fallen silent", remedy: "Inspect", href: pages.node(ID) };
    return { ...item, word: `node ${Status}`, tone: "bad" };
  });
}

/** What the list cannot speak for, or "" if it covers all that is in view. */
function blindSpot({ Readable }: ClusterMap, isOutOfDate: boolean): string {
  if (isOutOfDate) return "This list may be incomplete, as the page is out of date.";
  if (Readable === "all") return "";
  const jobs = Readable === "none" ? "jobs here" : "the jobs of some namespaces";
  return `Your token may not read ${jobs}, so their troubles are not listed.`;
}

export function Attention({ map }: { map: ClusterMap }): VNode {
  const items = [...aboutSilence(map.Nodes), ...map.Concerns.map(aboutJob), ...map.Nodes.flatMap(aboutDrain)];
  items.sort((a, b) => URGENCY.indexOf(a.tone) - URGENCY.indexOf(b.tone));
  const [shown, more] = useFirst(items, 5);
  const unknown = blindSpot(map, useShared(lapses).length > 0);
  const namespace = parameter("namespace");
  return (
    <section class="attention" aria-label="Needs attention">
      {items.length === 0 && !unknown && (
        <p class="calm">Nothing needs attention{namespace && ` on the nodes or in ${namespace}`}.</p>
      )}
      {shown.map(({ word, tone, subject, text, remedy, href }) => (
        <Link key={word + href} href={href}>
          <Badge word={word} tone={tone} />
          <span class="cause">
            <strong>{subject}</strong> {text}
          </span>
          <span class="remedy">{remedy}</span>
        </Link>
      ))}
      {more}
      {unknown && <p class="muted">{unknown}</p>}
    </section>
  );
}
