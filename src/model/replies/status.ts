import * as z from "zod";
import { flag, list, number, text, textMap } from "./fields.ts";

const memberSchema = z.object({ Name: text, Addr: text, Port: number, Status: text, Tags: textMap });

export const healthSchema = z.object({ server: z.object({ ok: flag, message: text }) });

export const membersSchema = z.object({
  ServerName: text,
  ServerRegion: text,
  ServerDC: text,
  Members: list(memberSchema),
});

export const serverSchema = z.object({
  config: z.object({
    Region: text,
    Datacenter: text,
    NodeName: text,
    Version: z.object({ Version: text }),
    Server: z.object({ Enabled: flag }),
    Client: z.object({ Enabled: flag }),
    UI: z.object({ ShowCLIHints: flag }),
  }),
  member: memberSchema,
  stats: z.object({ nomad: textMap }),
});

export type Member = z.infer<typeof memberSchema>;
