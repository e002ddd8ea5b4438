import * as z from "zod";
import {
  joinTokenSchema,
  newJoinTokenSchema,
  policySchema,
  policyStubSchema,
  publicKeysSchema,
  rightsSchema,
  tokenSchema,
  tokenStubSchema,
} from "./acl.ts";
import {
  certificateReplySchema,
  discoveryReplySchema,
  forgottenReplySchema,
  heartbeatReplySchema,
  identityReplySchema,
  lookupReplySchema,
  pollReplySchema,
  registrationReplySchema,
} from "./agent.ts";
import { allocationSchema, allocationStoppedSchema, allocationStubSchema } from "./allocation.ts";
import { clusterMapSchema, concernSchema } from "./cluster-map.ts";
import { configReadSchema, configWrittenSchema, namespaceSchema, nodePoolSchema } from "./configuration.ts";
import { deploymentSchema, deploymentWrittenSchema } from "./deployment.ts";
import { deviceUseSchema } from "./device-use.ts";
import { evaluationCountSchema, evaluationOrFollowupSchema, evaluationSchema } from "./evaluation.ts";
import { eventLineSchema } from "./events.ts";
import { emptySchema, indexSchema, list, text, textList } from "./fields.ts";
import { historyConfigSchema, historySchema } from "./history.ts";
import { intentionSchema } from "./intention.ts";
import {
  dispatchedManySchema,
  dispatchedSchema,
  jobActionSchema,
  jobHistorySchema,
  jobStubSchema,
  jobSummarySchema,
  jobVersionSchema,
  jobWrittenSchema,
  parsedJobSchema,
  retriedSchema,
  stabilitySetSchema,
  submissionSchema,
  taggedSchema,
  validationSchema,
} from "./job.ts";
import { jobOutlineSchema } from "./job-status.ts";
import { discoveryDocumentSchema, keyRotatedSchema, rootKeySchema } from "./keyring.ts";
import {
  authMethodSchema,
  authMethodStubSchema,
  authUrlSchema,
  bindingRuleSchema,
  exchangedTokenSchema,
  oneTimeTokenSchema,
  roleSchema,
} from "./login.ts";
import { metricsSchema } from "./metrics.ts";
import {
  chosenNodesSchema,
  collectedNodeSchema,
  nodeMetaSchema,
  nodeSchema,
  nodeStubSchema,
  nodesWrittenSchema,
} from "./node.ts";
import { noBody, type OtherReply, stream, WEB_SOCKET } from "./other-reply.ts";
import { pipelineSchema } from "./pipeline.ts";
import { planSchema } from "./plan.ts";
import { auditSchema, drainedNodesSchema, explanationSchema, rebalancePreviewSchema } from "./previews.ts";
import { queueSchema, workloadsSchema } from "./queue.ts";
import { quotaSchema, quotaUsageSchema } from "./quota.ts";
import { allocationStatsSchema, checksSchema, fileInfoSchema, frameSchema, hostStatsSchema } from "./relayed.ts";
import { holdsEndedSchema, holdsSchema, keptDiskSchema } from "./safeguards.ts";
import { jobScaleSchema, scalingPolicySchema, scalingPolicyStubSchema } from "./scaling.ts";
import { fuzzySearchSchema, prefixSearchSchema } from "./search.ts";
import { catalogueSchema, serviceSchema } from "./service.ts";
import { serviceHealthSchema } from "./service-health.ts";
import { healthSchema, membersSchema, serverSchema } from "./status.ts";
import {
  diskPartSchema,
  diskUploadSchema,
  restoreBegunSchema,
  snapshotCopySchema,
  snapshotPageSchema,
} from "./transfers.ts";
import { jobUsageSchema, nodeUsageSchema } from "./usage.ts";
import { variableConflictSchema, variableSchema, variableStubSchema, variableWrittenSchema } from "./variable.ts";
import { volumeClaimSchema, volumeSchema, volumeStubSchema, volumeWrittenSchema } from "./volume.ts";

export type Method = "GET" | "PUT" | "POST" | "DELETE";

export type RouteReplies = { readonly [Verb in Method]?: z.ZodType | OtherReply } & {
  /** The body of a write's 409, where that is JSON. */
  readonly conflict?: z.ZodType;
};

/** Nomad takes either verb for a write. */
function write<Reply>(reply: Reply): { PUT: Reply; POST: Reply } {
  return { PUT: reply, POST: reply };
}

const FILE = stream("The file's bytes.", { "text/plain": null });
const FRAMES = stream("Frames, back to back; with plain=true, the bytes alone.", {
  "application/json": frameSchema,
  "text/plain": null,
});
const DISK_PIECE = stream("Some of the disk's bytes, from the offset on.", { "application/octet-stream": null });

/**
 * What each route gives when it succeeds. Its handler, the CLI and the console take their types from here, and the
 * OpenAPI document its schemas. Only that document needs the values, so everything else imports just the types.
 */
export const REPLIES = {
  // Jobs
  "/v1/jobs": { GET: list(jobStubSchema), ...write(jobWrittenSchema) },
  "/v1/jobs/parse": write(parsedJobSchema),
  "/v1/jobs/statuses": { GET: list(jobOutlineSchema), POST: list(jobOutlineSchema) },
  "/v1/validate/job": write(validationSchema),
  "/v1/job/:id": { GET: jobVersionSchema, ...write(jobWrittenSchema), DELETE: jobWrittenSchema },
  "/v1/job/:id/action": { GET: WEB_SOCKET },
  "/v1/job/:id/actions": { GET: list(jobActionSchema) },
  "/v1/job/:id/allocations": { GET: list(allocationStubSchema) },
  "/v1/job/:id/deployment": { GET: deploymentSchema.nullable() },
  "/v1/job/:id/deployments": { GET: list(deploymentSchema) },
  "/v1/job/:id/dispatch": write(dispatchedSchema),
  "/v1/job/:id/evaluate": write(jobWrittenSchema),
  "/v1/job/:id/evaluations": { GET: list(evaluationSchema) },
  "/v1/job/:id/periodic/force": write(jobWrittenSchema),
  "/v1/job/:id/plan": write(planSchema),
  "/v1/job/:id/revert": write(jobWrittenSchema),
  "/v1/job/:id/scale": { GET: jobScaleSchema, ...write(jobWrittenSchema) },
  "/v1/job/:id/services": { GET: list(serviceSchema) },
  "/v1/job/:id/stable": write(stabilitySetSchema),
  "/v1/job/:id/submission": { GET: submissionSchema },
  "/v1/job/:id/summary": { GET: jobSummarySchema },
  "/v1/job/:id/versions": { GET: jobHistorySchema },
  "/v1/job/:id/versions/:name/tag": { ...write(taggedSchema), DELETE: indexSchema },
  "/drover/v1/job/:id/dispatch": write(dispatchedManySchema),
  "/drover/v1/job/:id/retry": write(retriedSchema),
  "/drover/v1/pipelines": { GET: list(pipelineSchema) },
  "/v1/scaling/policies": { GET: list(scalingPolicyStubSchema) },
  "/v1/scaling/policy/:id": { GET: scalingPolicySchema },

  // Allocations, evaluations and deployments
  "/v1/allocations": { GET: list(allocationStubSchema) },
  "/v1/allocation/:id": { GET: allocationSchema },
  "/v1/allocation/:id/services": { GET: list(serviceSchema) },
  "/v1/allocation/:id/stop": write(allocationStoppedSchema),
  "/v1/evaluations": { GET: list(evaluationSchema) },
  "/v1/evaluations/count": { GET: evaluationCountSchema },
  "/v1/evaluation/:id": { GET: evaluationOrFollowupSchema },
  "/v1/evaluation/:id/allocations": { GET: list(allocationStubSchema) },
  "/v1/deployments": { GET: list(deploymentSchema) },
  "/v1/deployment/:id": { GET: deploymentSchema },
  "/v1/deployment/allocations/:id": { GET: list(allocationStubSchema) },
  "/v1/deployment/allocation-health/:id": write(deploymentWrittenSchema),
  "/v1/deployment/fail/:id": write(deploymentWrittenSchema),
  "/v1/deployment/pause/:id": write(deploymentWrittenSchema),
  "/v1/deployment/promote/:id": write(deploymentWrittenSchema),

  // Placement
  "/drover/v1/audit": { GET: auditSchema },
  "/drover/v1/job/:id/usage": { GET: jobUsageSchema },
  "/drover/v1/job/:id/explain": { GET: explanationSchema },
  "/drover/v1/map": { GET: clusterMapSchema },
  "/drover/v1/concerns": { GET: list(concernSchema) },
  "/drover/v1/queue": { GET: queueSchema },
  "/v1/queue/jobs": { GET: workloadsSchema },
  "/drover/v1/rebalance": write(rebalancePreviewSchema),

  // Nodes and pools
  "/v1/nodes": { GET: list(nodeStubSchema) },
  "/v1/node/:id": { GET: nodeSchema },
  "/v1/node/:id/allocations": { GET: list(allocationSchema) },
  "/v1/node/:id/drain": write(nodesWrittenSchema),
  "/v1/node/:id/eligibility": write(nodesWrittenSchema),
  "/v1/node/:id/evaluate": write(nodesWrittenSchema),
  "/v1/node/:id/purge": write(nodesWrittenSchema),
  "/v1/client/metadata": { GET: nodeMetaSchema, ...write(nodeMetaSchema) },
  "/drover/v1/node/:id/usage": { GET: nodeUsageSchema },
  "/drover/v1/devices": { GET: list(deviceUseSchema) },
  "/drover/v1/nodes/collected": { GET: list(collectedNodeSchema) },
  "/drover/v1/nodes/drain": write(drainedNodesSchema),
  "/drover/v1/nodes/eligibility": write(chosenNodesSchema),
  "/v1/node/pools": { GET: list(nodePoolSchema), ...write(z.null()) },
  "/v1/node/pool/:name": { GET: nodePoolSchema, ...write(z.null()), DELETE: emptySchema },
  "/v1/node/pool/:name/jobs": { GET: list(jobStubSchema) },
  "/v1/node/pool/:name/nodes": { GET: list(nodeStubSchema) },

  // Holds and kept disks
  "/drover/v1/holds": { GET: holdsSchema, DELETE: holdsEndedSchema },
  "/drover/v1/holds/configuration": write(emptySchema),
  "/drover/v1/disks": { GET: list(keptDiskSchema) },
  "/drover/v1/allocation/:id/disk": { DELETE: emptySchema },

  // What a node answers itself
  "/v1/client/stats": { GET: hostStatsSchema },
  "/v1/client/gc": { GET: emptySchema, ...write(emptySchema) },
  "/v1/client/allocation/:id/checks": { GET: checksSchema },
  "/v1/client/allocation/:id/exec": { GET: WEB_SOCKET },
  "/v1/client/allocation/:id/gc": { GET: emptySchema, ...write(emptySchema) },
  "/v1/client/allocation/:id/restart": write(indexSchema),
  "/v1/client/allocation/:id/signal": write(indexSchema),
  "/v1/client/allocation/:id/stats": { GET: allocationStatsSchema },
  "/v1/client/fs/cat/:id": { GET: FILE },
  "/v1/client/fs/logs/:id": { GET: FRAMES },
  "/v1/client/fs/ls/:id": { GET: list(fileInfoSchema) },
  "/v1/client/fs/readat/:id": { GET: FILE },
  "/v1/client/fs/stat/:id": { GET: fileInfoSchema },
  "/v1/client/fs/stream/:id": { GET: FRAMES },

  // Namespaces, services and variables
  "/v1/namespaces": { GET: list(namespaceSchema) },
  "/v1/namespace": write(z.null()),
  "/v1/namespace/:name": { GET: namespaceSchema, ...write(z.null()), DELETE: emptySchema },
  "/v1/services": { GET: list(catalogueSchema) },
  "/v1/service/:name": { GET: list(serviceSchema) },
  "/v1/service/:name/:id": { DELETE: noBody(200) },
  "/drover/v1/services": { GET: list(serviceHealthSchema) },
  "/v1/vars": { GET: list(variableStubSchema) },
  "/v1/var/:path": {
    GET: variableSchema,
    ...write(variableWrittenSchema),
    DELETE: noBody(204),
    conflict: variableConflictSchema,
  },

  // Host volumes
  "/v1/volumes": { GET: list(volumeStubSchema) },
  "/v1/volumes/claims": { GET: list(volumeClaimSchema) },
  "/v1/volumes/claim/:id": { DELETE: indexSchema },
  "/v1/volume/host/create": write(volumeWrittenSchema),
  "/v1/volume/host/register": write(volumeWrittenSchema),
  "/v1/volume/host/:id": { GET: volumeSchema, DELETE: indexSchema },
  "/v1/volume/csi/:id": { GET: z.never(), ...write(z.never()), DELETE: z.never() },

  // Connect
  "/drover/v1/intentions": { GET: list(intentionSchema), PUT: intentionSchema, DELETE: emptySchema },

  // Quotas
  "/v1/quotas": { GET: list(quotaSchema) },
  "/v1/quota": write(z.null()),
  "/v1/quota/:name": { GET: quotaSchema, ...write(z.null()), DELETE: emptySchema },
  "/v1/quota/usage/:name": { GET: quotaUsageSchema },
  "/v1/quota-usages": { GET: list(quotaUsageSchema) },

  // Access control
  "/v1/acl/bootstrap": write(tokenSchema),
  "/v1/acl/tokens": { GET: list(tokenStubSchema) },
  "/v1/acl/token": write(tokenSchema),
  "/v1/acl/token/self": { GET: tokenSchema },
  "/v1/acl/token/:id": { GET: tokenSchema, ...write(tokenSchema), DELETE: emptySchema },
  "/v1/acl/token/onetime": write(oneTimeTokenSchema),
  "/v1/acl/token/onetime/exchange": write(exchangedTokenSchema),
  "/v1/acl/roles": { GET: list(roleSchema) },
  "/v1/acl/role": write(roleSchema),
  "/v1/acl/role/:id": { GET: roleSchema, ...write(roleSchema), DELETE: emptySchema },
  "/v1/acl/role/name/:name": { GET: roleSchema },
  "/v1/acl/auth-methods": { GET: list(authMethodStubSchema) },
  "/v1/acl/auth-method": write(authMethodSchema),
  "/v1/acl/auth-method/:name": { GET: authMethodSchema, ...write(authMethodSchema), DELETE: emptySchema },
  "/v1/acl/binding-rules": { GET: list(bindingRuleSchema) },
  "/v1/acl/binding-rule": write(bindingRuleSchema),
  "/v1/acl/binding-rule/:id": { GET: bindingRuleSchema, ...write(bindingRuleSchema), DELETE: emptySchema },
  "/v1/acl/login": write(tokenSchema),
  "/v1/acl/oidc/auth-url": write(authUrlSchema),
  "/v1/acl/oidc/complete-auth": write(tokenSchema),
  "/v1/acl/policies": { GET: list(policyStubSchema) },
  "/v1/acl/policy/self": { GET: list(policyStubSchema) },
  "/v1/acl/policy/:name": { GET: policySchema, ...write(z.null()), DELETE: emptySchema },
  "/drover/v1/rights": { GET: rightsSchema },
  "/drover/v1/join-tokens": { GET: list(joinTokenSchema), POST: newJoinTokenSchema },
  "/drover/v1/join-tokens/:id": { DELETE: emptySchema },
  "/.well-known/jwks.json": { GET: publicKeysSchema },
  "/.well-known/openid-configuration": { GET: discoveryDocumentSchema },
  "/drover/v1/regions/:region/.well-known/openid-configuration": { GET: discoveryDocumentSchema },
  "/v1/operator/keyring/keys": { GET: list(rootKeySchema) },
  "/v1/operator/keyring/rotate": write(keyRotatedSchema),
  "/v1/operator/keyring/key/:id": { DELETE: indexSchema },

  // The region as a whole
  "/v1/agent/health": { GET: healthSchema },
  "/v1/agent/members": { GET: membersSchema },
  "/v1/agent/self": { GET: serverSchema },
  "/v1/event/stream": { GET: stream("One JSON value a line.", { "application/json": eventLineSchema }) },
  "/v1/metrics": { GET: metricsSchema },
  "/v1/operator/scheduler/configuration": { GET: configReadSchema, ...write(configWrittenSchema) },
  "/v1/regions": { GET: textList },
  "/v1/search": write(prefixSearchSchema),
  "/v1/search/fuzzy": write(fuzzySearchSchema),
  "/v1/status/leader": { GET: text },
  "/v1/status/peers": { GET: textList },
  "/v1/system/gc": write(emptySchema),
  "/v1/system/reconcile/summaries": write(emptySchema),
  "/drover/v1/history": { GET: historySchema },
  "/drover/v1/history/configuration": { GET: historyConfigSchema, ...write(historyConfigSchema) },
  "/drover/v1/openapi.json": { GET: z.looseObject({ openapi: text }) },

  // Snapshots and restores
  "/drover/v1/snapshots": { POST: snapshotCopySchema },
  "/drover/v1/snapshots/:id": { DELETE: emptySchema },
  "/drover/v1/snapshots/:id/read": { POST: snapshotPageSchema },
  "/drover/v1/snapshots/disks/:allocId": { GET: DISK_PIECE },
  "/drover/v1/restores": { POST: restoreBegunSchema },
  "/drover/v1/restores/:id": { DELETE: emptySchema },
  "/drover/v1/restores/:id/commit": { POST: indexSchema },
  "/drover/v1/restores/:id/records": { PUT: emptySchema },
  "/drover/v1/restores/:id/disks/:allocId/uploads": { POST: diskUploadSchema },
  "/drover/v1/restores/:id/disks/:allocId/parts/:number": { PUT: diskPartSchema },
  "/drover/v1/restores/:id/disks/:allocId/complete": { POST: emptySchema },

  // The agent protocol
  "/drover/v1/agent/:nodeId/register": { POST: registrationReplySchema },
  "/drover/v1/agent/:nodeId/poll": { POST: pollReplySchema },
  "/drover/v1/agent/:nodeId/heartbeat": { POST: heartbeatReplySchema },
  "/drover/v1/agent/:nodeId/report": { POST: emptySchema },
  "/drover/v1/agent/:nodeId/usage": { POST: emptySchema },
  "/drover/v1/agent/:nodeId/socket": { GET: WEB_SOCKET },
  "/drover/v1/agent/:nodeId/declare": { POST: emptySchema },
  "/drover/v1/agent/:nodeId/volume": { POST: emptySchema },
  "/drover/v1/agent/:nodeId/forgotten": { POST: forgottenReplySchema },
  "/drover/v1/agent/:nodeId/certificate": { POST: certificateReplySchema },
  "/drover/v1/agent/:nodeId/identity": { POST: identityReplySchema },
  "/drover/v1/agent/:nodeId/discovery": { POST: discoveryReplySchema },
  "/drover/v1/agent/:nodeId/lookup": { POST: lookupReplySchema },
  "/drover/v1/agent/:nodeId/relay/:relayId": { GET: WEB_SOCKET },
  "/drover/v1/agent/:nodeId/relay/:relayId/session": { GET: WEB_SOCKET },
  "/drover/v1/agent/:nodeId/disks/:allocId": { GET: DISK_PIECE },
  "/drover/v1/agent/:nodeId/disks/:allocId/uploads": { POST: diskUploadSchema },
  "/drover/v1/agent/:nodeId/disks/:allocId/parts/:number": { PUT: diskPartSchema },
  "/drover/v1/agent/:nodeId/disks/:allocId/complete": { POST: emptySchema },
} satisfies Record<string, RouteReplies>;
