import type { VNode } from "preact";
import { useParameter } from "../navigation/location.ts";
import { figure } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";
import type { Atlas } from "./atlas.ts";

/** Names each job's colour. Choosing a job picks it out on the map. */
export function Legend({ atlas }: { atlas: Atlas }): VNode {
  const [focus, setFocus] = useParameter("job");
  const [first, more] = useFirst([...atlas.jobs.values()], 12);
  const focused = atlas.jobs.get(focus);
  const jobs = focused && !first.includes(focused) ? [...first, focused] : first;
  return (
    <div class="legend">
      {jobs.map(({ label, shape, colour, allocations }) => (
        <button
          type="button"
          key={label}
          title={`Pick out ${label}`}
          aria-pressed={label === focus}
          onClick={() => setFocus(label === focus ? "" : label)}
        >
          <i style={{ background: colour }} />
          <span class="name">{shape.Namespace === "default" ? shape.JobID : label}</span>{" "}
          <span class="muted">{figure(allocations)}</span>
        </button>
      ))}
      {more}
    </div>
  );
}
