import * as z from "zod";
import { list, number, text, textMap, timeText } from "./fields.ts";

const sampleSchema = z.object({ Name: text, Labels: textMap });

export const metricsSchema = z
  .object({
    Timestamp: timeText,
    Gauges: list(sampleSchema.extend({ Value: number })),
    Counters: list(sampleSchema.extend({ Count: number, Sum: number })),
    Points: list(z.never()),
    Samples: list(z.never()),
  })
  .describe("With format=prometheus the reply is Prometheus's text instead.");

export type MetricsReply = z.infer<typeof metricsSchema>;
export type MetricSample = z.infer<typeof sampleSchema>;
