import { type BlockSchema, duration, flag, integer, many, one, text, textListMap, textMap, texts } from "../schema.ts";
import { CONNECT } from "./connect.ts";
import { IDENTITY } from "./credentials.ts";

const CHECK_RESTART: BlockSchema = { fields: { limit: integer(), grace: duration(), ignore_warnings: flag() } };

const CHECK: BlockSchema = {
  fields: {
    name: text(),
    type: text(),
    command: text(),
    args: texts(),
    path: text(),
    protocol: text(),
    port: text("PortLabel"),
    expose: flag(),
    address_mode: text(),
    advertise: text(),
    interval: duration(),
    timeout: duration(),
    initial_status: text(),
    notes: text(),
    tls_server_name: text("TLSServerName"),
    tls_skip_verify: flag("TLSSkipVerify"),
    header: textListMap(),
    method: text(),
    body: text(),
    check_restart: one(CHECK_RESTART),
    grpc_service: text("GRPCService"),
    grpc_use_tls: flag("GRPCUseTLS"),
    task: text("TaskName"),
    success_before_passing: integer(),
    failures_before_critical: integer(),
    failures_before_warning: integer(),
    on_update: text(),
  },
};

export const SERVICE: BlockSchema = {
  fields: {
    name: text(),
    provider: text(),
    cluster: text(),
    kind: text(),
    tags: texts(),
    canary_tags: texts(),
    enable_tag_override: flag(),
    port: text("PortLabel"),
    address: text(),
    address_mode: text(),
    task: text("TaskName"),
    on_update: text(),
    meta: textMap(),
    canary_meta: textMap(),
    tagged_addresses: textMap(),
    weights: one({ fields: { passing: integer(), warning: integer() } }),
    identity: one(IDENTITY),
    check: many(CHECK, "Checks"),
    check_restart: one(CHECK_RESTART),
    connect: one(CONNECT),
  },
};
