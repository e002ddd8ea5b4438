import type { Route } from "./kit/route.ts";
import { aclAuthMethodRoutes } from "./routes/acl-auth-methods.ts";
import { aclBindingRuleRoutes } from "./routes/acl-binding-rules.ts";
import { aclLoginRoutes } from "./routes/acl-login.ts";
import { aclPolicyRoutes } from "./routes/acl-policies.ts";
import { aclRoleRoutes } from "./routes/acl-roles.ts";
import { aclTokenRoutes } from "./routes/acl-tokens.ts";
import { agentProtocolRoutes } from "./routes/agent-protocol.ts";
import { agentRelayRoutes } from "./routes/agent-relay.ts";
import { allocationRoutes } from "./routes/allocations.ts";
import { clientControlRoutes } from "./routes/client-control.ts";
import { clientFileRoutes } from "./routes/client-files.ts";
import { connectRoutes } from "./routes/connect.ts";
import { deploymentRoutes } from "./routes/deployments.ts";
import { deviceRoutes } from "./routes/devices.ts";
import { discoveryRoutes } from "./routes/discovery.ts";
import { diskRoutes } from "./routes/disks.ts";
import { evaluationRoutes } from "./routes/evaluations.ts";
import { eventStreamRoutes } from "./routes/event-stream.ts";
import { historyRoutes } from "./routes/history.ts";
import { holdRoutes } from "./routes/holds.ts";
import { identityRoutes } from "./routes/identity.ts";
import { jobActionRoutes } from "./routes/job-actions.ts";
import { jobLaunchRoutes } from "./routes/job-launches.ts";
import { jobScalingRoutes } from "./routes/job-scaling.ts";
import { jobSubmissionRoutes } from "./routes/job-submission.ts";
import { jobVersionRoutes } from "./routes/job-versions.ts";
import { jobRoutes } from "./routes/jobs.ts";
import { joinTokenRoutes } from "./routes/join-tokens.ts";
import { keptDiskRoutes } from "./routes/kept-disks.ts";
import { keyringRoutes } from "./routes/keyring.ts";
import { lookupRoutes } from "./routes/lookup.ts";
import { mapRoutes } from "./routes/map.ts";
import { metricsRoutes } from "./routes/metrics.ts";
import { namespaceRoutes } from "./routes/namespaces.ts";
import { nodeMaintenanceRoutes } from "./routes/node-maintenance.ts";
import { nodePoolRoutes } from "./routes/node-pools.ts";
import { nodeRoutes } from "./routes/nodes.ts";
import { openApiRoute } from "./routes/openapi.ts";
import { operatorRoutes } from "./routes/operator.ts";
import { pipelineRoutes } from "./routes/pipelines.ts";
import { placementRoutes } from "./routes/placement.ts";
import { queueRoutes } from "./routes/queue.ts";
import { quotaRoutes } from "./routes/quotas.ts";
import { scalingPolicyRoutes } from "./routes/scaling-policies.ts";
import { searchRoutes } from "./routes/search.ts";
import { serviceHealthRoutes } from "./routes/service-health.ts";
import { serviceRoutes } from "./routes/services.ts";
import { restoreRoutes, snapshotRoutes } from "./routes/snapshots.ts";
import { statusRoutes } from "./routes/status.ts";
import { usageRoutes } from "./routes/usage.ts";
import { variableRoutes } from "./routes/variables.ts";
import { volumeWriteRoutes } from "./routes/volume-writes.ts";
import { volumeRoutes } from "./routes/volumes.ts";

/** Every route that the Worker serves. */
export const ROUTES: readonly Route[] = [
  // One line for each file of routes, in any order.
  ...aclPolicyRoutes,
  ...aclTokenRoutes,
  ...aclRoleRoutes,
  ...aclAuthMethodRoutes,
  ...aclBindingRuleRoutes,
  ...aclLoginRoutes,
  ...identityRoutes,
  ...keyringRoutes,
  ...joinTokenRoutes,
  ...agentProtocolRoutes,
  ...agentRelayRoutes,
  ...clientControlRoutes,
  ...clientFileRoutes,
  ...lookupRoutes,
  ...discoveryRoutes,
  ...serviceRoutes,
  ...serviceHealthRoutes,
  ...deviceRoutes,
  ...pipelineRoutes,
  ...variableRoutes,
  ...volumeRoutes,
  ...volumeWriteRoutes,
  ...allocationRoutes,
  ...deploymentRoutes,
  ...evaluationRoutes,
  ...eventStreamRoutes,
  ...jobActionRoutes,
  ...jobLaunchRoutes,
  ...jobScalingRoutes,
  ...jobSubmissionRoutes,
  ...jobVersionRoutes,
  ...jobRoutes,
  ...mapRoutes,
  ...metricsRoutes,
  ...usageRoutes,
  ...namespaceRoutes,
  ...nodeMaintenanceRoutes,
  ...nodePoolRoutes,
  ...nodeRoutes,
  ...operatorRoutes,
  openApiRoute(() => ROUTES),
  ...placementRoutes,
  ...queueRoutes,
  ...connectRoutes,
  ...quotaRoutes,
  ...scalingPolicyRoutes,
  ...restoreRoutes,
  ...snapshotRoutes,
  ...searchRoutes,
  ...statusRoutes,
  ...diskRoutes,
  ...keptDiskRoutes,
  ...holdRoutes,
  ...historyRoutes,
];
