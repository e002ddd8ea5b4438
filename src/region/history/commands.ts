import type { Note } from "../../model/history.ts";
import type { IntentionRef } from "../../model/intention.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { VariableAddress } from "../../model/variable.ts";
import type { HostVolume } from "../../model/volume.ts";
import type { CommandName } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { ACCESS_COMMANDS } from "./access-commands.ts";
import { asItWas, type Describers, putVerb } from "./describer.ts";
import { JOB_COMMANDS } from "./job-commands.ts";
import { NODE_COMMANDS } from "./node-commands.ts";

function ofNamed(type: "pool" | "namespace" | "quota", verb: string, name: string): Note {
  return { type, name, message: `${verb} the ${type === "pool" ? "node pool" : type} "${name}"` };
}

function ofIntention({ namespace, destination, sourceNamespace, source }: IntentionRef, start: string): Note {
  const message = `${start} calls from ${sourceNamespace}/${source} to ${destination}`;
  return { type: "service", namespace, name: destination, message };
}

function ofVariable({ namespace, path }: VariableAddress, verb: string): Note {
  return { type: "variable", namespace, name: path, message: `${verb} the variable ${path}` };
}

function ofVolume({ id, namespace, name, nodeId }: HostVolume, start: string, { state }: Context): Note {
  const nodeName = state.node(nodeId)?.name;
  return { type: "volume", namespace, name, nodeId, nodeName, message: `${start} the volume "${name}" (${id})` };
}

/** What the history says of each command. One that a check-and-set or a lock has turned away says nothing. */
export const DESCRIBERS: Describers<CommandName> = {
  ...JOB_COMMANDS,
  ...NODE_COMMANDS,
  ...ACCESS_COMMANDS,

  putNodePools: ({ pools }, _result, context) =>
    pools.map(({ name }) => ofNamed("pool", putVerb(context, "pool", name), name)),
  deleteNodePool: ({ name }) => ofNamed("pool", "Deleted", name),
  putNamespaces: ({ namespaces }, _result, context) =>
    namespaces.map(({ name }) => ofNamed("namespace", putVerb(context, "namespace", name), name)),
  deleteNamespace: ({ name }) => ofNamed("namespace", "Deleted", name),
  putQuota: ({ quota: { name } }, _result, context) => ofNamed("quota", putVerb(context, "quota", name), name),
  deleteQuota: ({ name }) => ofNamed("quota", "Deleted", name),
  putIntention: ({ rule }) => ofIntention(rule, rule.action === "allow" ? "Allowed" : "Denied"),
  deleteIntention: (ref) => ofIntention(ref, "Deleted the intention for"),

  putVariable: (address, variable) => (variable ? ofVariable(address, "Wrote") : []),
  deleteVariable: (address, { conflict }) => (conflict ? [] : ofVariable(address, "Deleted")),
  acquireLock: (address, variable) => (variable ? ofVariable(address, "Locked") : []),
  // Like a heartbeat, it only keeps things as they are.
  renewLock: () => [],
  releaseLock: (address, variable) => (variable ? ofVariable(address, "Unlocked") : []),

  putVolume: ({ volume: { id } }, volume, context) => ofVolume(volume, putVerb(context, "volume", id), context),
  deleteVolume({ id }, _result, context): Note[] {
    const volume = asItWas(context, "volume", id);
    return volume ? [ofVolume(volume, "Asked to delete", context)] : [];
  },
  reportVolume({ report: { id } }, _result, context): Note[] {
    const [before, after] = [asItWas(context, "volume", id), context.state.get("volume", id)];
    const volume = after ?? before;
    if (!volume || before?.state === after?.state) return [];
    return [ofVolume(volume, `Reported as ${after?.state ?? "deleted"}`, context)];
  },
  deleteVolumeClaim({ id }, _result, context): Note[] {
    const { namespace, jobId } = asItWas(context, "volumeClaim", id) ?? {};
    return namespace ? [{ type: "volume", namespace, jobId, message: `Deleted the volume claim ${id}` }] : [];
  },

  setSchedulerConfig({ config }, { updated }): Note[] {
    const message = `Set the scheduler's configuration to ${JSON.stringify(config)}`;
    return updated ? [{ type: "cluster", message }] : [];
  },
  collectGarbage: (): Note => ({ type: "cluster", message: "Collected the garbage" }),
  evaluateAll: (): Note => ({ type: "cluster", message: "Asked for an evaluation of every job" }),
  configureHistory(_input, { retentionMs, maxSizeMb }): Note {
    const bounds = `${formatDuration(toNs(retentionMs))} and ${maxSizeMb} MB`;
    return { type: "cluster", message: `Set the history's bounds to ${bounds}` };
  },
  recordAct: ({ note }) => note,
};
