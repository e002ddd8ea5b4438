import type { Note } from "../../model/history.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { DrainSpec } from "../../model/node.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import type { Admission, CommandName } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { asItWas, byItsEffects, type Describers } from "./describer.ts";
import { aboutNode } from "./notes.ts";

/** `say` is given the node's name. */
function ofNode({ state }: Context, id: string, say: (name: string) => string): Note {
  const name = state.node(id)?.name ?? id;
  return { type: "node", ...aboutNode({ id, name }), message: say(name) };
}

function ofRegistration({ id, name }: NodeFingerprint, { isContested }: Admission, context: Context): Note[] {
  if (isContested) return [];
  const note = (known: string, what: string): Note => ({
    type: "node",
    ...aboutNode({ id, name: known }),
    message: `Node ${known} ${what}`,
  });
  const before = asItWas(context, "node", id)?.name;
  if (before === undefined) return [note(name, "joined")];
  if (before === name) return [note(name, "registered again")];
  // One for each name, so that a search by either leads on to the other.
  return [note(before, `was renamed to ${name}`), note(name, `registered again, having been ${before}`)];
}

function deadlineInWords({ deadlineMs }: DrainSpec): string {
  if (deadlineMs < 0) return "by force";
  return deadlineMs === 0 ? "with no deadline" : `within ${formatDuration(toNs(deadlineMs))}`;
}

export const NODE_COMMANDS = {
  registerNode: ofRegistration,
  joinNode: ({ fingerprint }, result, context) => ofRegistration(fingerprint, result, context),
  setEligibility: ({ nodeIds, eligible, reason }, _result, context) =>
    nodeIds.map((id) => ({
      ...ofNode(context, id, (name) => `Marked node ${name} as ${eligible ? "eligible" : "ineligible"}`),
      reason,
    })),
  setDrain: ({ nodeIds, spec, meta }, _result, context) =>
    nodeIds.map((id): Note => {
      const say = (name: string): string =>
        spec ? `Began to drain node ${name}, ${deadlineInWords(spec)}` : `Cancelled the drain of node ${name}`;
      return { ...ofNode(context, id, say), type: "drain", reason: spec ? meta?.message : meta?.cancel_message };
    }),
  applyNodeMeta: ({ nodeId, meta }, _result, context) =>
    ofNode(context, nodeId, (name) => `Changed the metadata of node ${name}: ${Object.keys(meta).join(", ")}`),
  evaluateNode: ({ nodeId }, _result, context) =>
    ofNode(context, nodeId, (name) => `Asked for an evaluation of the jobs on node ${name}`),
  purgeNode({ nodeId: id, former }, _result, context): Note {
    const name = (asItWas(context, "node", id) ?? former)?.name ?? id;
    return { type: "node", ...aboutNode({ id, name }), message: `Purged node ${name}` };
  },
  endHolds: (_input, { ended }): Note | Note[] =>
    ended > 0 ? byItsEffects() : { type: "hold", message: "Asked to end the holds, and there was none" },
  configureHolds({ holdMs }): Note {
    const length = holdMs === null ? "the default" : formatDuration(toNs(holdMs));
    return { type: "hold", message: `Set the length of a hold to ${length}` };
  },
} satisfies Partial<Describers<CommandName>>;
