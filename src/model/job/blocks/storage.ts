import type { z } from "zod";
import { block, flag, integer, oneOf, orNull, requiredText, text, textList } from "./fields.ts";

export const ephemeralDiskSchema = block({ Sticky: flag, Migrate: flag, SizeMB: integer(10).default(300) });

export const volumeRequestSchema = block(
  {
    Name: text,
    Type: oneOf("host", "csi"),
    Source: requiredText,
    ReadOnly: flag,
    PerAlloc: flag,
    AccessMode: text,
    AttachmentMode: oneOf("", "file-system", "block-device").default(""),
    MountOptions: orNull(block({ FSType: text, MountFlags: textList })),
  },
  { refused: { Sticky: "sticky volumes are not supported; a sticky ephemeral_disk keeps a group on its node" } },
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
