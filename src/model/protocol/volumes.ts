import * as z from "zod";
import { namedMap } from "./named-map.ts";

export const ACCESS_MODES = [
  "single-node-reader-only",
  "single-node-writer",
  "single-node-single-writer",
  "single-node-multi-writer",
] as const;
export const ATTACHMENT_MODES = ["file-system", "block-device"] as const;

export const MAX_VOLUME_PARAMETERS_LENGTH = 4096;
export const MAX_VOLUME_FAULT_LENGTH = 1024;
const MAX_HOST_PATH_LENGTH = 1024;
/** How long a plugin may take to create or delete a volume. */
export const PLUGIN_TIMEOUT_MS = 60_000;

/** Plugins are apt to put a name into a path or a command line. */
export const volumeNameSchema = z
  .string("is required")
  .regex(
    /^(?![.-])[^/\p{Cc}\p{Cs}]{1,128}$/u,
    'must be 1 to 128 characters, with no "/" or control character, and must not start with "." or "-"',
  );

export const pluginIdSchema = z.string().regex(/^(\w[\w.-]{0,127})?$/, "must be letters, digits, _, - or .");

export const hostPathSchema = z
  .string()
  .max(MAX_HOST_PATH_LENGTH, `must be at most ${MAX_HOST_PATH_LENGTH} characters`)
  .regex(/^(\/\P{Cc}*)?$/u, "must be an absolute path");

export function areParametersShort(parameters: Readonly<Record<string, string>>): boolean {
  return JSON.stringify(parameters).length <= MAX_VOLUME_PARAMETERS_LENGTH;
}

const bytes = z.int().min(0);
const capabilitySchema = z.object({ accessMode: z.enum(ACCESS_MODES), attachmentMode: z.enum(ATTACHMENT_MODES) });

/** What the region and the node both keep of a volume, so that either can tell the other after a loss. */
const volumeTermsSchema = z.object({
  id: z.guid(),
  namespace: z.string().min(1).max(128),
  name: volumeNameSchema,
  /** Empty for a registered volume, whose files are never deleted. */
  pluginId: pluginIdSchema,
  parameters: namedMap(z.string(), z.string()).refine(areParametersShort),
  capabilities: z.array(capabilitySchema).max(ACCESS_MODES.length * ATTACHMENT_MODES.length),
  capacityMinBytes: bytes,
  capacityMaxBytes: bytes,
  capacityBytes: bytes,
  /** Empty until a plugin has made it. */
  hostPath: hostPathSchema,
  /** Rises with each order to create, change or delete it. */
  revision: z.int().min(0).max(1e15),
  /** Why it is unavailable, or why the order with this revision failed. */
  fault: z.string().max(MAX_VOLUME_FAULT_LENGTH).optional(),
});

/** `pending` asks the node to provide it, and `deleting` to delete it. The others say what the region believes. */
export const volumeOrderSchema = volumeTermsSchema.extend({
  state: z.enum(["pending", "ready", "unavailable", "deleting"]),
  /** The node is to forget it even if its plugin cannot delete it. */
  forced: z.literal(true).optional(),
});

/** A volume as its node has it, once that has done what it could about the order with this revision. */
export const volumeReportSchema = volumeTermsSchema.extend({
  state: z.enum(["ready", "unavailable", "gone"]),
  /** The node's orders leave it out, as after a restore. */
  isUnlisted: z.boolean().optional(),
});

export type VolumeCapability = z.infer<typeof capabilitySchema>;
export type VolumeOrder = z.infer<typeof volumeOrderSchema>;
export type VolumeReport = z.infer<typeof volumeReportSchema>;
