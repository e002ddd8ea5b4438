import type * as z from "zod";
import { block, boolean, duration, flag, oneOf, requiredText, text, textList } from "./fields.ts";

export const identitySchema = block({
  Name: requiredText.default("default"),
  Audience: textList,
  ChangeMode: oneOf("", "noop", "restart", "signal").default(""),
  ChangeSignal: text,
  Env: flag,
  File: flag,
  Filepath: text,
  ServiceName: text,
  TTL: duration.default(0),
});

export const vaultSchema = block({
  Role: text,
  Policies: textList,
  Namespace: text,
  Cluster: requiredText.default("default"),
  Env: boolean.default(true),
  DisableFile: flag,
  ChangeMode: oneOf("noop", "restart", "signal").default("restart"),
  ChangeSignal: requiredText.default("SIGHUP"),
  AllowTokenExpiration: flag,
});

export const consulSchema = block({ Namespace: text, Cluster: requiredText.default("default"), Partition: text });

export type WorkloadIdentity = z.output<typeof identitySchema>;
