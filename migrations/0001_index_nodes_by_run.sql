DROP INDEX `allocations_by_node`;--> statement-breakpoint
CREATE INDEX `allocations_by_run_and_node` ON `allocations` (seq / 8192,`node_id`);