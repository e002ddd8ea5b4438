import * as z from "zod";
import { ALL_POOLS } from "../../model/configuration.ts";
import { block, boolean, flag, listOf, oneOf, orNull, text, textList, textMap } from "../../model/job/blocks/fields.ts";
import { MAX_DURATION_NS, toMs } from "../../model/job/duration.ts";
import type { DrainSpec, Node } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ChosenNodes } from "../../model/replies/node.ts";
import type { DrainOrder } from "../../region/commands.ts";
import type { RecordReader } from "../../store/reader.ts";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import { visibleDrain } from "../auth/previews.ts";
import { metaField, textUpTo, writeBody } from "../kit/bodies.ts";
import { checked } from "../kit/input.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { nullIfEmpty } from "../wire/values.ts";
import { nodesWrittenToWire } from "../wire/written.ts";

const waitForField = listOf(oneOf("batch", "service"));

const drainSpecSchema = block(
  {
    Deadline: z.number("must be a number of nanoseconds").max(MAX_DURATION_NS).default(0),
    IgnoreSystemJobs: flag,
    Surge: flag,
    WaitFor: waitForField,
  },
  { dropped: ["StartedAt", "ForceDeadline", "WaitingFor"] },
);

const drainFields = {
  DrainSpec: orNull(drainSpecSchema),
  MarkEligible: flag,
  RestoreEligibility: flag,
  Meta: metaField,
};

/** Nomad's CLI has no flags for Drover's options, but it can send metadata. */
const optionsInMeta = z.object({
  "drover.surge": flagParameter,
  "drover.wait_for": text
    .transform((list) => list.split(/[\s,]+/).filter(Boolean))
    .pipe(waitForField as z.ZodType<DrainSpec["waitFor"], string[]>),
});

function drainOrder(nodeIds: readonly string[], body: z.infer<z.ZodObject<typeof drainFields>>): DrainOrder {
  const options = checked(optionsInMeta, body.Meta, "drain metadata");
  const spec = body.DrainSpec && {
    deadlineMs: body.DrainSpec.Deadline < 0 ? -1 : toMs(body.DrainSpec.Deadline),
    ignoreSystemJobs: body.DrainSpec.IgnoreSystemJobs,
    surge: body.DrainSpec.Surge || options["drover.surge"],
    waitFor: [...new Set([...body.DrainSpec.WaitFor, ...options["drover.wait_for"]])],
  };
  const markEligible = body.MarkEligible || (body.RestoreEligibility && "as-before");
  return { nodeIds, spec, markEligible, meta: nullIfEmpty(body.Meta) };
}

const selectorSchema = block({ Pool: text, Datacenter: text, Class: text, Meta: textMap });
const choiceFields = { NodeIDs: textList, Selector: selectorSchema.prefault({}) };

function matches(node: Node, { Pool, Datacenter, Class, Meta }: z.infer<typeof selectorSchema>): boolean {
  return (
    ["", ALL_POOLS, node.pool].includes(Pool) &&
    ["", node.datacenter].includes(Datacenter) &&
    ["", node.nodeClass].includes(Class) &&
    Object.entries(Meta).every(([key, value]) => own(node.meta, key) === value)
  );
}

/** The nodes that are among the ids, if any are given, and that match every part of the selector. */
async function chooseNodes(
  store: RecordReader,
  { NodeIDs, Selector }: z.infer<z.ZodObject<typeof choiceFields>>,
): Promise<ChosenNodes["Nodes"]> {
  const selective = Selector.Pool || Selector.Datacenter || Selector.Class || nullIfEmpty(Selector.Meta);
  if (NodeIDs.length === 0 && !selective) {
    throw new Refusal(400, `invalid request: give NodeIDs or a Selector; the pool "${ALL_POOLS}" selects every node`);
  }
  const unseen = new Set(NodeIDs);
  const chosen: { ID: string; Name: string }[] = [];
  for await (const page of store.pages("node", { keys: nullIfEmpty(NodeIDs) ?? undefined })) {
    for (const { record: node } of page) {
      unseen.delete(node.id);
      if (matches(node, Selector)) chosen.push({ ID: node.id, Name: node.name });
    }
  }
  if (unseen.size > 0) throw new Refusal(404, `node ${JSON.stringify([...unseen][0])} not found`);
  if (chosen.length === 0) throw new Refusal(404, "no node matches the selector");
  return chosen.sort((a, b) => a.Name.localeCompare(b.Name, "en"));
}

const reasonField = textUpTo(1024);

export const nodeMaintenanceRoutes: Route[] = [
  route({
    method: WRITE,
    path: "/v1/node/:id/eligibility",
    summary: "Say whether a node may take new work",
    permission: allow.node("write"),
    body: writeBody({ Eligibility: oneOf("eligible", "ineligible"), Reason: reasonField }),
    async handle({ body, region, param }) {
      const order = { nodeIds: [param("id")], eligible: body.Eligibility === "eligible", reason: body.Reason };
      return nodesWrittenToWire(await region.execute("setEligibility", order), region.index);
    },
  }),
  route({
    method: WRITE,
    path: "/v1/node/:id/drain",
    summary: "Start, change or cancel a node's drain",
    permission: allow.either(allow.node("write"), allowNode.member),
    body: writeBody(drainFields),
    async handle({ access, body, region, param }) {
      demand(access.caller.kind !== "node" || body.DrainSpec !== null, "a node may start its drain, but not cancel it");
      return nodesWrittenToWire(await region.execute("setDrain", drainOrder([param("id")], body)), region.index);
    },
  }),
  route({
    method: WRITE,
    path: "/drover/v1/nodes/eligibility",
    summary: "Say whether a set of nodes may take new work",
    permission: allow.node("write"),
    body: writeBody({ ...choiceFields, Eligible: boolean, Reason: reasonField }),
    async handle({ body, region, store }) {
      const Nodes = await chooseNodes(store, body);
      const nodeIds = Nodes.map((node) => node.ID);
      await region.execute("setEligibility", { nodeIds, eligible: body.Eligible, reason: body.Reason });
      return { Nodes };
    },
  }),
  route({
    method: WRITE,
    path: "/drover/v1/nodes/drain",
    summary: "Drain a set of nodes at once, or preview that",
    permission: allow.node("read"),
    body: writeBody({ ...choiceFields, ...drainFields, DryRun: flag }),
    async handle({ access: { rights }, body, region, store }) {
      demand(body.DryRun || rights.inArea("node", "write"), "this needs node: write");
      const Nodes = await chooseNodes(store, body);
      const nodeIds = Nodes.map((node) => node.ID);
      const order = drainOrder(nodeIds, body);
      if (!body.DryRun) {
        await region.execute("setDrain", order);
        return { Nodes };
      }
      if (order.spec === null) throw new Refusal(400, "invalid request: DrainSpec: is required for a dry run");
      return { Nodes, ...visibleDrain(rights, await region.ask("previewDrain", { nodeIds, spec: order.spec })) };
    },
  }),
];
