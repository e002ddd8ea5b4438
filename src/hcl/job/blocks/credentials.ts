import { type BlockSchema, duration, flag, freeform, text, textMap, texts } from "../schema.ts";

export const IDENTITY: BlockSchema = {
  fields: {
    name: text(),
    aud: texts("Audience"),
    change_mode: text(),
    change_signal: text(),
    env: flag(),
    file: flag(),
    filepath: text(),
    service_name: text(),
    ttl: duration("TTL"),
  },
};

export const VAULT: BlockSchema = {
  fields: {
    policies: texts(),
    role: text(),
    namespace: text(),
    cluster: text(),
    env: flag(),
    disable_file: flag(),
    change_mode: text(),
    change_signal: text(),
    allow_token_expiration: flag(),
  },
  finish: (vault) => ({ Env: true, DisableFile: false, ChangeMode: "restart", ...vault }),
};

export const CONSUL: BlockSchema = { fields: { namespace: text(), cluster: text(), partition: text() } };

export const SECRET: BlockSchema = {
  label: "Name",
  fields: { provider: text(), path: text(), config: freeform(), env: textMap() },
};
