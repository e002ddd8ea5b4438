import type * as z from "zod";
import { connectSchema, NO_GATEWAYS } from "./connect.ts";
import {
  block,
  boolean,
  duration,
  flag,
  integer,
  listOf,
  mapOf,
  name,
  oneOf,
  orNull,
  requiredText,
  text,
  textList,
  textMap,
} from "./fields.ts";
import { identitySchema } from "./identity.ts";

const checkRestartSchema = block({
  Limit: integer(0).exactOptional(),
  Grace: duration.exactOptional(),
  IgnoreWarnings: boolean.exactOptional(),
});

const onUpdateSchema = oneOf("require_healthy", "ignore_warnings", "ignore");

const checkTypeSchema = requiredText.toLowerCase().pipe(oneOf("http", "tcp", "grpc", "script"));

const checkSchema = block({
  Name: text,
  Type: checkTypeSchema,
  Command: text,
  Args: textList,
  Path: text,
  Protocol: oneOf("", "http", "https").default(""),
  Method: text,
  Header: mapOf(textList),
  Body: text,
  PortLabel: text,
  AddressMode: oneOf("", "host", "driver", "alloc", "alloc_ipv6").default(""),
  Interval: duration.default(0),
  Timeout: duration.default(0),
  InitialStatus: oneOf("", "passing", "warning", "critical").default(""),
  Notes: text,
  TLSServerName: text,
  TLSSkipVerify: flag,
  GRPCService: requiredText.exactOptional(),
  GRPCUseTLS: boolean.exactOptional(),
  CheckRestart: orNull(checkRestartSchema),
  TaskName: text,
  SuccessBeforePassing: integer(0).default(0),
  FailuresBeforeCritical: integer(0).default(0),
  FailuresBeforeWarning: integer(0).default(0),
  OnUpdate: onUpdateSchema.exactOptional(),
  Expose: boolean.exactOptional(),
});

const weightsSchema = block({ Passing: integer(0).default(1), Warning: integer(0).default(1) });

export const serviceSchema = block(
  {
    Name: name.default(""),
    Provider: oneOf("consul", "nomad").default("consul"),
    PortLabel: text,
    Address: text,
    AddressMode: oneOf("auto", "host", "driver", "alloc", "alloc_ipv6").default("auto"),
    Tags: textList,
    CanaryTags: textList,
    Meta: textMap,
    CanaryMeta: textMap,
    Checks: listOf(checkSchema),
    CheckRestart: orNull(checkRestartSchema),
    OnUpdate: onUpdateSchema.default("require_healthy"),
    TaskName: name.default(""),
    Cluster: requiredText.default("default"),
    EnableTagOverride: flag,
    TaggedAddresses: textMap,
    Weights: orNull(weightsSchema),
    Identity: orNull(identitySchema),
    Connect: connectSchema.exactOptional(),
  },
  {
    dropped: ["Namespace"],
    refused: { Kind: NO_GATEWAYS },
  },
);

export type WrittenService = z.output<typeof serviceSchema>;
export type CheckRestart = Required<z.output<typeof checkRestartSchema>>;

/** `CheckRestart` and `OnUpdate` have the service's merged in. */
export interface ServiceCheck extends Omit<z.output<typeof checkSchema>, "CheckRestart" | "OnUpdate"> {
  CheckRestart: CheckRestart | null;
  OnUpdate: z.output<typeof onUpdateSchema>;
}

export interface Service extends Omit<WrittenService, "Checks" | "CheckRestart"> {
  Checks: ServiceCheck[];
}
