import type { CommandName } from "../commands.ts";
import * as access from "./access.ts";
import * as allocations from "./allocations.ts";
import * as authMethods from "./auth-methods.ts";
import * as children from "./children.ts";
import * as configuration from "./configuration.ts";
import { declareAllocations } from "./declarations.ts";
import * as deployments from "./deployments.ts";
import type { Handler } from "./handler.ts";
import * as history from "./history.ts";
import * as holds from "./holds.ts";
import * as intentions from "./intentions.ts";
import { evaluateJob, registerJob, scaleJob, setStability, stopJob } from "./jobs.ts";
import * as joining from "./joining.ts";
import * as keys from "./keys.ts";
import * as logins from "./logins.ts";
import { applyNodeMeta, evaluateNode, purgeNode, setDrain, setEligibility } from "./nodes.ts";
import * as quotas from "./quotas.ts";
import { rebalance } from "./rebalance.ts";
import { registerNode } from "./registration.ts";
import { retryJobs } from "./retries.ts";
import * as roles from "./roles.ts";
import * as variables from "./variables.ts";
import * as versionTags from "./version-tags.ts";
import * as volumes from "./volumes.ts";

export const HANDLERS: { [Name in CommandName]: Handler<Name> } = {
  registerJob,
  stopJob,
  retryJobs,
  evaluateJob,
  scaleJob,
  setStability,
  rebalance,
  registerNode,
  setEligibility,
  setDrain,
  applyNodeMeta,
  evaluateNode,
  purgeNode,
  declareAllocations,
  ...history,
  ...holds,
  ...versionTags,
  ...children,
  ...deployments,
  ...allocations,
  ...configuration,
  ...intentions,
  ...quotas,
  ...variables,
  ...keys,
  ...volumes,
  ...access,
  ...roles,
  ...authMethods,
  ...logins,
  ...joining,
};
