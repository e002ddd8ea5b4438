// The map `client.options`, whose values are all text.
import { MACHINE_SETTING } from "../../agent/drivers/process/launch.ts";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import { DOCKER_OPTIONS } from "./plugins/containers.ts";
import { driverSwitch } from "./plugins/driver-switch.ts";
import { option, refusedIf, type Setting, type Settings } from "./settings.ts";
import { asNames } from "./values.ts";

const deniedVariables = refusedIf((value) => {
  const passed = asNames(value).filter((name) => name === "PATH" || MACHINE_SETTING.test(name));
  return passed.length === 0 ? null : `Tasks are given ${passed.join(", ")}. Start the agent without them instead.`;
});

const deniedUsers = option("deniedUsers", asNames);

const checksOnlyAccounts = refusedIf((value) => {
  const others = asNames(value).filter((name) => !capabilitiesOf(name).usesNodeAccounts);
  return others.length === 0 ? null : `Drover cannot check the users of ${others.join(", ")} tasks.`;
});

const userCheckedDrivers: Setting = (written, reading) => {
  checksOnlyAccounts(written, reading);
  option("userCheckedDrivers", asNames)(written, reading);
};

/** The names that end in `whitelist` and `blacklist` are older ones, which Nomad still takes. */
export const CLIENT_OPTIONS: Settings = {
  "driver.allowlist": option("allowedDrivers", asNames),
  "driver.whitelist": option("allowedDrivers", asNames),
  "driver.denylist": option("deniedDrivers", asNames),
  "driver.blacklist": option("deniedDrivers", asNames),
  "driver.raw_exec.enable": driverSwitch("raw_exec"),
  "env.denylist": deniedVariables,
  "env.blacklist": deniedVariables,
  "user.denylist": deniedUsers,
  "user.blacklist": deniedUsers,
  "user.checked_drivers": userCheckedDrivers,
  ...DOCKER_OPTIONS,
};
