import type { VNode } from "preact";
import type { ClusterMap, JobConcern, MapNode } from "../../model/replies/cluster-map.ts";
import { Link } from "../navigation/link.tsx";
import { jobLabel, pages } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";
import { counted } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";

const URGENCY: readonly Tone[] = ["bad", "warn", "busy"];

interface Item {
  word: string;
  tone: Tone;
  subject: string;
  text: string;
  remedy: string;
  href: string;
}

function aboutJob(concern: JobConcern): Item {
  const { Kind, JobID: subject, Count, Reason } = concern;
  const href = pages.job(concern);
  const allocations = counted(Count, "allocation");
  switch (Kind) {
    case "blocked": {
      const text = `${allocations} unplaced${Reason && `: ${Reason}`}`;
      return { word: "blocked", tone: "bad", subject, text, remedy: "See why", href };
    }
    case "misplaced": {
      const preview = pages.map({ rebalance: jobLabel(concern) });
      const text = `${allocations}: ${Reason}`;
      return { word: "misplaced", tone: "warn", subject, text, remedy: "Preview rebalance", href: preview };
    }
    case "deployment-failing": {
      const text = Count > 0 ? `${allocations} unhealthy. ${Reason}` : Reason;
      return { word: "failing deployment", tone: "bad", subject, text, remedy: "Inspect", href };
    }
    case "deployment-waiting":
      return { word: "deployment waits", tone: "busy", subject, text: Reason, remedy: "Review", href };
  }
}

function aboutDrain({ ID, Name: subject, Drain }: MapNode): Item[] {
  const text = Drain?.StuckOn;
  const href = pages.map({ select: ID });
  return text ? [{ word: "stuck drain", tone: "bad", subject, text, remedy: "Inspect", href }] : [];
}

export function Attention({ map }: { map: ClusterMap }): VNode {
  const items = [...map.Concerns.map(aboutJob), ...map.Nodes.flatMap(aboutDrain)];
  items.sort((a, b) => URGENCY.indexOf(a.tone) - URGENCY.indexOf(b.tone));
  const [shown, more] = useFirst(items, 5);
  return (
    <section class="attention" aria-label="Needs attention">
      {items.length === 0 && <p class="calm">Nothing needs attention.</p>}
      {shown.map(({ word, tone, subject, text, remedy, href }) => (
        <Link key={word + href} href={href}>
          <Badge word={word} tone={tone} />
          <span class="cause" title={text}>
            <strong>{subject}</strong> {text}
          </span>
          <span class="remedy">{remedy}</span>
        </Link>
      ))}
      {more}
    </section>
  );
}
