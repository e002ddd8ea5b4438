import * as z from "zod";
import { historySettingsOf } from "../../model/cluster.ts";
import { ENTRY_TYPES, type HistorySettings, PAGE_SPAN_MS, pageBegunAtMs } from "../../model/history.ts";
import { duration, oneOf, orNull } from "../../model/job/blocks/fields.ts";
import { toMs, toNs } from "../../model/job/duration.ts";
import { SINGLETON } from "../../model/records.ts";
import type { HistoryConfig } from "../../model/replies/history.ts";
import { DAY_MS } from "../../model/units.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import { demandInNamespace } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import { wholeParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { demandTypes, HISTORY_TOKEN, readHistory } from "../reads/history.ts";
import { timestamp } from "../wire/values.ts";

const PATH = "/drover/v1/history";
const ENTRIES_PER_PAGE = { usually: 100, atMost: 1000 };
const MAX_RETENTION_MS = 3650 * DAY_MS;
const MAX_SIZE_MB = 2000;

const nameParameter = z.string().max(2048).optional();
const timeParameter = z.iso
  .datetime({ offset: true, error: "must be a time such as 2030-01-31T22:00:00Z" })
  .transform(Date.parse)
  .optional();

const historyQuery = z.object({
  job: nameParameter,
  alloc: nameParameter,
  node: nameParameter,
  author: nameParameter,
  type: z
    .string()
    .transform((text) => text.split(","))
    .pipe(z.array(oneOf(...ENTRY_TYPES)))
    .optional(),
  since: timeParameter,
  until: timeParameter,
  per_page: wholeParameter.default(0),
  next_token: z.string().regex(HISTORY_TOKEN, "is not one that this list gave out").optional(),
});

const configBody = writeBody({
  Retention: orNull(
    duration.refine(
      (ns) => toMs(ns) >= PAGE_SPAN_MS && toMs(ns) <= MAX_RETENTION_MS,
      "must be from 1 hour to 10 years",
    ),
  ),
  MaxSizeMB: orNull(z.int().min(1).max(MAX_SIZE_MB)),
});

async function readSettings(store: RecordReader): Promise<HistorySettings> {
  return historySettingsOf(await store.get("cluster", SINGLETON));
}

async function readConfig(store: RecordReader): Promise<HistoryConfig> {
  const { retentionMs, maxSizeMb } = await readSettings(store);
  const { bytes, oldestId } = await store.historySize();
  const oldestMs = oldestId === null ? null : Math.max(pageBegunAtMs(oldestId), Date.now() - retentionMs);
  return {
    Retention: toNs(retentionMs),
    MaxSizeMB: maxSizeMb,
    SizeBytes: bytes,
    OldestTime: timestamp(oldestMs),
  };
}

export const historyRoutes: Route[] = [
  route({
    method: "GET",
    path: PATH,
    summary: "List what has happened and who did it, newest first",
    permission: allow.anyToken,
    query: historyQuery,
    watch: () => [watchKey.all("historyPage")],
    async handle({ store, access: { rights }, query, namespace }) {
      const { type: types, since = 0, until: untilMs, per_page, next_token: token, ...subjects } = query;
      if ((query.job || query.alloc) && namespace !== "*") demandInNamespace(rights, namespace, "read-job");
      demandTypes(rights, types);
      const sinceMs = Math.max(since, Date.now() - (await readSettings(store)).retentionMs);
      const filter = { ...subjects, namespace: namespace === "*" ? null : namespace, types, sinceMs, untilMs };
      const most = Math.min(per_page || ENTRIES_PER_PAGE.usually, ENTRIES_PER_PAGE.atMost);
      return readHistory(store, rights, filter, { most, token });
    },
  }),
  route({
    method: "GET",
    path: `${PATH}/configuration`,
    summary: "Show how much history is kept",
    permission: allow.operator("read"),
    handle: ({ store }) => readConfig(store),
  }),
  route({
    method: WRITE,
    path: `${PATH}/configuration`,
    summary: "Set how long the history lasts and how large it may grow. What is left out stays as it is",
    permission: allow.management,
    body: configBody,
    async handle({ body: { Retention, MaxSizeMB }, region, store }) {
      const retentionMs = Retention === null ? undefined : toMs(Retention);
      await region.execute("configureHistory", { retentionMs, maxSizeMb: MaxSizeMB ?? undefined });
      return readConfig(store);
    },
  }),
];
