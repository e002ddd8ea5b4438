import * as z from "zod";
import { number, text } from "./fields.ts";

// What changed between two versions of a job, in the shape that `nomad job plan` prints.

const diffTypeSchema = z.enum(["None", "Added", "Deleted", "Edited"]);
const annotations = z.array(text).nullable();

const fieldDiffSchema = z
  .object({ Type: diffTypeSchema, Name: text, Old: text, New: text, Annotations: annotations })
  .meta({ id: "FieldDiff" });

const objectDiffSchema = z
  .object({
    Type: diffTypeSchema,
    Name: text,
    Fields: z.array(fieldDiffSchema).nullable(),
    get Objects(): z.ZodNullable<z.ZodArray<typeof objectDiffSchema>> {
      return z.array(objectDiffSchema).nullable();
    },
  })
  .meta({ id: "ObjectDiff" });

const taskDiffSchema = objectDiffSchema.extend({ Annotations: annotations });

const groupDiffSchema = objectDiffSchema.extend({
  Tasks: z.array(taskDiffSchema).nullable(),
  /** Counts of allocations by what a plan does to them, such as "create". Only a plan has them. */
  Updates: z.record(text, number).nullable(),
});

export const jobDiffSchema = objectDiffSchema
  .omit({ Name: true })
  .extend({ ID: text, TaskGroups: z.array(groupDiffSchema).nullable() })
  .meta({ id: "JobDiff" });

export type DiffType = z.infer<typeof diffTypeSchema>;
export type FieldDiff = z.infer<typeof fieldDiffSchema>;
export type ObjectDiff = z.infer<typeof objectDiffSchema>;
export type TaskDiff = z.infer<typeof taskDiffSchema>;
export type TaskGroupDiff = z.infer<typeof groupDiffSchema>;
export type JobDiff = z.infer<typeof jobDiffSchema>;
