import { DEVICE_NAME_FORMS, isDeviceName } from "../../device.ts";
import type { Constraint, DeviceRequest } from "../job.ts";
import { checkPlacement } from "./placement.ts";
import { quote, type Report } from "./report.ts";

const DEVICE_REFERENCE = /^\$\{device\.(type|vendor|model|ids|attr\.[^}]+)\}$/;

export function checkDevice(device: DeviceRequest, report: Report): void {
  if (!isDeviceName(device.Name)) report.error("Name", `${quote(device.Name)} ${DEVICE_NAME_FORMS}`);
  // Even on a system job's node there are devices to choose among, so it may have affinities.
  checkPlacement(device, "service", report);
  report.each("Constraints", device.Constraints, checkRule);
  report.each("Affinities", device.Affinities, (affinity, inAffinity) => checkRule(affinity, inAffinity.lenient()));
}

function checkRule(rule: Constraint, report: Report): void {
  if (rule.Operand.startsWith("distinct_")) report.error("Operand", "cannot be used in a device block");
  for (const side of ["LTarget", "RTarget"] as const) {
    if (!rule[side].startsWith("${device.") || DEVICE_REFERENCE.test(rule[side])) continue;
    const known = "device.type, device.vendor, device.model, device.ids or device.attr.*";
    report.error(side, `${quote(rule[side])} is not an attribute of a device: use ${known}`);
  }
}
