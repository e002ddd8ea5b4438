import { asBool } from "../../../hcl/values/value.ts";
import type { DriverName } from "../../../model/job/drivers/capabilities.ts";
import { type Setting, using } from "../settings.ts";

/** Turns a driver on or off, unless `--driver` names the drivers. */
export function driverSwitch(name: DriverName): Setting {
  return using(asBool, (isOn, options) => {
    options.driverSwitches = { ...options.driverSwitches, [name]: isOn };
  });
}
