import type * as z from "zod";
import { block, flag, integer, oneOf, orNull, requiredText, text, textList } from "./fields.ts";

export const ephemeralDiskSchema = block({ Sticky: flag, Migrate: flag, SizeMB: integer(10).default(300) });

/** `Sticky` is absent unless it is set, as it is in the jobs that earlier releases stored. */
export const volumeRequestSchema = block({
  Name: text,
  Type: oneOf("host", "csi"),
  Source: requiredText,
  ReadOnly: flag,
  PerAlloc: flag,
  Sticky: flag,
  AccessMode: text,
  AttachmentMode: oneOf("", "file-system", "block-device").default(""),
  MountOptions: orNull(block({ FSType: text, MountFlags: textList })),
}).transform(({ Sticky, ...request }): typeof request & { Sticky?: true } =>
  Sticky ? { ...request, Sticky } : request,
);

export const volumeMountSchema = block({
  Volume: requiredText,
  Destination: requiredText,
  ReadOnly: flag,
  PropagationMode: oneOf("private", "host-to-task", "bidirectional").default("private"),
  SELinuxLabel: oneOf("", "z", "Z").default(""),
});

export type EphemeralDisk = z.output<typeof ephemeralDiskSchema>;
export type VolumeRequest = z.output<typeof volumeRequestSchema>;
export type VolumeMount = z.output<typeof volumeMountSchema>;
