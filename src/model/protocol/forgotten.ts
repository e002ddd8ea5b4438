import * as z from "zod";

export const MAX_FORGOTTEN_IDS = 500;

/** Asks which of a node's finished allocations the region has collected. */
export const forgottenRequestSchema = z.object({ allocIds: z.array(z.string().max(64)).max(MAX_FORGOTTEN_IDS) });
