DROP INDEX `allocations_by_job`;--> statement-breakpoint
CREATE INDEX `allocations_by_namespace_and_job` ON `allocations` (`namespace`,`job_id`);--> statement-breakpoint
DROP INDEX `deployments_by_job`;--> statement-breakpoint
CREATE INDEX `deployments_by_namespace_and_job` ON `deployments` (`namespace`,`job_id`);--> statement-breakpoint
DROP INDEX `evaluations_by_job`;--> statement-breakpoint
CREATE INDEX `evaluations_by_namespace_and_job` ON `evaluations` (`namespace`,`job_id`);--> statement-breakpoint
CREATE INDEX `evaluations_unusual` ON `evaluations` (body ->> 'status') WHERE body ->> 'status' IN ('failed', 'canceled');