import * as z from "zod";
import { flag, indexes, list, number, text, textList, textMap } from "./fields.ts";

export const serviceSchema = z
  .object({
    ID: text,
    ServiceName: text,
    Namespace: text,
    NodeID: text,
    Datacenter: text,
    JobID: text,
    AllocID: text,
    Tags: textList,
    Address: text,
    Port: number,
    ...indexes,
    // Nomad lacks these. They are what Consul's catalogue would have told.
    Provider: text,
    Meta: textMap,
    Healthy: flag,
    Restarting: flag,
  })
  .meta({ id: "ServiceRegistration" });

export const catalogueSchema = z.object({
  Namespace: text,
  Services: list(z.object({ ServiceName: text, Tags: textList })),
});

export type ServiceReply = z.infer<typeof serviceSchema>;
