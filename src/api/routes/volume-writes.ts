// The region only stores an order for a volume's node. These routes then wait for the node's report, as Nomad's do.
import * as z from "zod";
import { block, integer, listOf, oneOf, text, textMap } from "../../model/job/blocks/fields.ts";
import { constraintSchema } from "../../model/job/blocks/placement.ts";
import { checkPlacement } from "../../model/job/rules/placement.ts";
import { Report } from "../../model/job/rules/report.ts";
import {
  ACCESS_MODES,
  ATTACHMENT_MODES,
  areParametersShort,
  hostPathSchema,
  MAX_VOLUME_PARAMETERS_LENGTH,
  pluginIdSchema,
  volumeNameSchema,
} from "../../model/protocol/volumes.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { Refusal } from "../../model/refusal.ts";
import type { VolumeWritten } from "../../model/replies/volume.ts";
import { type HostVolume, MKDIR_PLUGIN, mkdirFault } from "../../model/volume.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { VolumeSpecification } from "../../region/commands.ts";
import { demandInNamespace } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { bulletList } from "../wire/values.ts";
import { volumeToWire } from "../wire/volume.ts";

const NODE_PATIENCE_MS = 30_000;
/** A wait may end early, as when the region restarts. */
const MAX_WAITS = 6;
const MAX_CONSTRAINTS = 20;
const MAX_CONSTRAINTS_BYTES = 4096;

const bytesField = integer(0, Number.MAX_SAFE_INTEGER).default(0);

const capabilityBlock = block({
  AccessMode: oneOf(...ACCESS_MODES).default("single-node-writer"),
  AttachmentMode: oneOf(...ATTACHMENT_MODES).default("file-system"),
});

const volumeBlock = block(
  {
    ID: text,
    Namespace: text,
    Name: volumeNameSchema,
    PluginID: pluginIdSchema.default(""),
    NodeID: text,
    NodePool: text,
    Constraints: listOf(constraintSchema).refine(
      (constraints) => constraints.length <= MAX_CONSTRAINTS && jsonBytes(constraints) <= MAX_CONSTRAINTS_BYTES,
      `must be at most ${MAX_CONSTRAINTS}, of ${MAX_CONSTRAINTS_BYTES} bytes in all`,
    ),
    RequestedCapacityMinBytes: bytesField,
    RequestedCapacityMaxBytes: bytesField,
    RequestedCapabilities: listOf(capabilityBlock),
    Parameters: textMap.refine(areParametersShort, `must be at most ${MAX_VOLUME_PARAMETERS_LENGTH} characters`),
    HostPath: hostPathSchema.default(""),
    CapacityBytes: bytesField,
  },
  { dropped: ["State", "StateDescription", "Allocations", "CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime"] },
);

type WrittenVolume = z.infer<typeof volumeBlock>;

const detachQuery = z.object({ detach: flagParameter });
const volumeBody = writeBody({ Volume: volumeBlock });

type VolumeCall = Call<z.infer<typeof detachQuery>, z.infer<typeof volumeBody>>;

function checkCommon(written: WrittenVolume, report: Report): void {
  const { Constraints, RequestedCapacityMinBytes: least, RequestedCapacityMaxBytes: most } = written;
  checkPlacement({ Constraints, Affinities: [] }, "service", report);
  if (Constraints.some(({ Operand }) => Operand.startsWith("distinct_"))) {
    report.error("Constraints", "distinct_hosts and distinct_property are for jobs; a name is on a node only once");
  }
  if (most > 0 && most < least) report.error("RequestedCapacityMaxBytes", "must not be less than the minimum");
}

/** Whoever may only create has no say in where a volume is on its node. */
function toCreate(written: WrittenVolume, report: Report): WrittenVolume {
  if (!written.PluginID) report.error("PluginID", `is required; "${MKDIR_PLUGIN}" is built in`);
  const fault = written.PluginID === MKDIR_PLUGIN ? mkdirFault(written.Parameters) : null;
  if (fault) report.error("Parameters", fault);
  // A client that changes a volume may send back what it has read.
  for (const field of written.ID ? [] : (["HostPath", "CapacityBytes"] as const)) {
    if (written[field]) report.warn(field, "is for registering a volume; here the plugin decides it");
  }
  return { ...written, HostPath: "", CapacityBytes: 0 };
}

function toRegister(written: WrittenVolume, report: Report): WrittenVolume {
  if (!written.NodeID && !written.ID) report.error("NodeID", "is required to register a volume");
  if (!written.HostPath) report.error("HostPath", "is required to register a volume");
  if (written.PluginID) report.warn("PluginID", "no plugin is run for a registered volume, or deletes its files");
  return { ...written, PluginID: "" };
}

function specificationOf(written: WrittenVolume, namespace: string): VolumeSpecification {
  const asked = written.RequestedCapabilities.length > 0 ? written.RequestedCapabilities : [capabilityBlock.parse({})];
  const distinct = new Map(asked.map((each) => [`${each.AccessMode} ${each.AttachmentMode}`, each]));
  return {
    id: written.ID,
    namespace,
    name: written.Name,
    pluginId: written.PluginID,
    nodeId: written.NodeID,
    pool: written.NodePool,
    constraints: written.Constraints,
    parameters: written.Parameters,
    capabilities: Array.from(distinct.values(), (each) => ({
      accessMode: each.AccessMode,
      attachmentMode: each.AttachmentMode,
    })),
    capacityMinBytes: written.RequestedCapacityMinBytes,
    capacityMaxBytes: written.RequestedCapacityMaxBytes,
    capacityBytes: written.CapacityBytes,
    hostPath: written.HostPath,
  };
}

async function deniedPoolsOf({ access: { rights }, store }: Call): Promise<string[]> {
  if (rights.isManagement) return [];
  return (await store.all("pool")).map(({ record }) => record.name).filter((name) => !rights.placesIn(name));
}

function isAwaitingNode(volume: HostVolume | null): volume is HostVolume {
  return volume?.state === "pending" || volume?.state === "deleting";
}

/** The volume once its node has answered the order that this call stored, or as it is when patience ends. */
async function afterNodesAnswer({ region, store }: Call, id: string): Promise<HostVolume | null> {
  const endMs = Date.now() + NODE_PATIENCE_MS;
  let volume = await store.get("volume", id);
  for (let waits = 0; isAwaitingNode(volume) && waits < MAX_WAITS && Date.now() < endMs; waits++) {
    const index = Math.max(region.index, volume.modifyIndex);
    await region.waitForChange([watchKey.one("volume", id)], index, endMs - Date.now());
    volume = await store.get("volume", id);
  }
  return volume;
}

async function put(call: VolumeCall, verb: "create" | "register"): Promise<VolumeWritten> {
  const { body, query, region } = call;
  const namespace = body.Volume.Namespace || call.namespace;
  demandInNamespace(call.access.rights, namespace, `host-volume-${verb}`);
  const report = new Report("Volume.");
  checkCommon(body.Volume, report);
  const wanted = specificationOf((verb === "create" ? toCreate : toRegister)(body.Volume, report), namespace);
  if (report.errors.length > 0) throw new Refusal(400, `invalid request: ${report.errors.join("; ")}`);

  const deniedPools = await deniedPoolsOf(call);
  const ordered = await region.execute("putVolume", { volume: wanted, region: region.name, deniedPools });
  const volume = query.detach ? ordered : found(await afterNodesAnswer(call, ordered.id), "volume");
  if (volume.fault) {
    // A volume that never came to be must not keep its name from the next attempt.
    if (!wanted.id && volume.revision === ordered.revision) await discard(call, volume);
    throw new Refusal(400, `the node could not ${verb} volume "${volume.name}": ${volume.fault}`);
  }
  if (!query.detach && isAwaitingNode(volume)) report.warn("State", "is pending, as the node has not answered yet");
  return { Volume: volumeToWire(volume), Warnings: bulletList("warning", report.warnings), Index: region.index };
}

async function discard(call: Call, { id, namespace }: HostVolume): Promise<void> {
  await call.region.execute("deleteVolume", { id, namespace, force: true });
  await afterNodesAnswer(call, id);
}

export const volumeWriteRoutes: Route[] = [
  route({
    method: WRITE,
    path: "/v1/volume/host/create",
    summary: "Have a node's plugin create a host volume, or change one that it created",
    permission: allow.someNamespace("host-volume-create"),
    query: detachQuery,
    body: volumeBody,
    handle: (call) => put(call, "create"),
  }),
  route({
    method: WRITE,
    path: "/v1/volume/host/register",
    summary: "Register a path on a node as a host volume, or change one that was registered",
    permission: allow.someNamespace("host-volume-register"),
    query: detachQuery,
    body: volumeBody,
    handle: (call) => put(call, "register"),
  }),
  route({
    method: "DELETE",
    path: "/v1/volume/host/:id",
    summary: "Delete a host volume that is not in use, and its data if a plugin created it",
    permission: allow.volume("host-volume-delete"),
    query: detachQuery.extend({ force: flagParameter }),
    async handle(call) {
      const { region, query } = call;
      const { id, namespace, name } = found(await call.store.get("volume", call.param("id")), "volume");
      await region.execute("deleteVolume", { id, namespace, force: query.force });
      const left = query.detach ? null : await afterNodesAnswer(call, id);
      if (left === null) return { Index: region.index };
      if (left.fault) throw new Refusal(409, `the node could not delete volume "${name}": ${left.fault}`);
      throw new Refusal(503, `the node has not answered yet; it deletes volume "${name}" as soon as it can`);
    },
  }),
];
