import { capabilityName, ORDINARY_CAPABILITIES } from "../../../agent/drivers/docker/consent.ts";
import { asBool, asString } from "../../../hcl/values/value.ts";
import { block, option, refusedIf, restriction, type Setting, type Settings } from "../settings.ts";
import { asNames } from "../values.ts";

const keepsOrdinaryCapabilities = refusedIf((value) => {
  const allowed = asNames(value).map(capabilityName);
  const lacking = allowed.includes("ALL") ? [] : ORDINARY_CAPABILITIES.filter((name) => !allowed.includes(name));
  return lacking.length === 0 ? null : `It leaves out ${lacking.join(", ")}, which every container has.`;
});

export const allowedCapabilities: Setting = (written, reading) => {
  keepsOrdinaryCapabilities(written, reading);
  option("dockerAllowCap", asNames)(written, reading);
};

const engineTls = restriction("Drover does not speak TLS to the engine.");

export const DOCKER: Settings = {
  endpoint: option("dockerEndpoint", asString),
  allow_privileged: option("dockerAllowPrivileged", asBool),
  allow_caps: allowedCapabilities,
  volumes: block({ enabled: option("dockerAllowHostPaths", asBool) }),
  pids_limit: restriction("Drover has no limit on the processes of every container."),
  tls: block({ cert: engineTls, key: engineTls, ca: engineTls }),
};
