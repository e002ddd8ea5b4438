import type { Rights } from "../../model/acl/rights.ts";
import type { DrainPreview, Explanation } from "../../model/replies/previews.ts";
import type { JobPreview } from "../../region/questions.ts";
import { mapValues } from "../wire/values.ts";
import { maySee } from "./visibility.ts";

// The region previews the whole cluster. These leave out what a token may not read, and say that they did.

export function visiblePlan(rights: Rights, preview: JobPreview): JobPreview {
  const preempted = preview.preempted.filter((alloc) => maySee(rights, "allocation", alloc));
  return { ...preview, preempted };
}

export function visibleExplanation(rights: Rights, explanation: Explanation): Explanation {
  if (rights.inArea("node", "read")) return explanation;
  const HiddenNodes = Object.values(explanation.Groups)[0]?.Nodes.length ?? 0;
  return {
    ...explanation,
    Groups: mapValues(explanation.Groups, (group) => ({ ...group, Nodes: [] })),
    HiddenNodes,
  };
}

export function visibleDrain(rights: Rights, { Moves, Stranded, Waits, Stops }: DrainPreview): DrainPreview {
  const isVisible = ({ Namespace }: { Namespace: string }): boolean => rights.inNamespace(Namespace, "read-job");
  const hidden = [...Moves, ...Stranded, ...Waits, ...Stops].filter((note) => !isVisible(note));
  return {
    Moves: Moves.filter(isVisible),
    Stranded: Stranded.filter(isVisible),
    Waits: Waits.filter(isVisible),
    Stops: Stops.filter(isVisible),
    Hidden: hidden.length > 0 ? hidden.length : undefined,
  };
}
