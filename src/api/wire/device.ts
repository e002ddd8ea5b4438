import type { AllocatedDevices, DeviceGroup } from "../../model/device.ts";
import { parseQuantity } from "../../model/job/quantities.ts";
import type { DeviceAttributeReply, HeldDevicesReply, NodeDevicesReply } from "../../model/replies/device.ts";
import { mapValues } from "./values.ts";

function attributeToWire(text: string): DeviceAttributeReply {
  if (text === "true" || text === "false") return { Bool: text === "true", Unit: "" };
  const quantity = parseQuantity(text);
  const amount = quantity?.amount ?? Number(text);
  // A version such as 535.10 is text, since as a number it would lose a digit.
  if (!quantity && (!Number.isFinite(amount) || String(amount) !== text)) return { String: text, Unit: "" };
  const Unit = quantity?.unit ?? "";
  return Number.isSafeInteger(amount) ? { Int: amount, Unit } : { Float: amount, Unit };
}

export function nodeDevicesToWire({ vendor, type, model, attributes, instances }: DeviceGroup): NodeDevicesReply {
  return {
    Vendor: vendor,
    Type: type,
    Name: model,
    Attributes: mapValues(attributes, attributeToWire),
    Instances: instances.map(({ id, fault, pciBusId }) => ({
      ID: id,
      Healthy: fault === undefined,
      HealthDescription: fault ?? "",
      Locality: pciBusId ? { PciBusID: pciBusId } : null,
    })),
  };
}

export function heldDevicesToWire({ vendor, type, model, ids }: AllocatedDevices): HeldDevicesReply {
  return { Vendor: vendor, Type: type, Name: model, DeviceIDs: ids };
}
