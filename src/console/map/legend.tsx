import type { VNode } from "preact";
import { useParameter } from "../navigation/location.ts";
import { figure } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";
import { type Atlas, nameOfJob } from "./atlas.ts";

/** Names each job's colour. Choosing a job picks it out on the map. */
export function Legend({ atlas }: { atlas: Atlas }): VNode {
  const [focus, setFocus] = useParameter("job");
  const [first, more] = useFirst([...atlas.jobs.values()], 12);
  const focused = atlas.jobs.get(focus);
  const jobs = focused && !first.includes(focused) ? [...first, focused] : first;
  return (
    <div class="legend">
      {jobs.map((job) => (
        <button
          type="button"
          key={job.label}
          title={`Pick out ${job.label}`}
          aria-pressed={job.label === focus}
          onClick={() => setFocus(job.label === focus ? "" : job.label)}
        >
          <i style={{ background: job.colour }} />
          <span class="name">{nameOfJob(job)}</span> <span class="muted">{figure(job.allocations)}</span>
        </button>
      ))}
      {more}
    </div>
  );
}
