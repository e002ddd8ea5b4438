CREATE TABLE `allocations` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`job_id` text NOT NULL,
	`node_id` text NOT NULL,
	`version_id` integer NOT NULL,
	`retired_at_ms` integer,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `allocations_by_key` ON `allocations` (`key`);--> statement-breakpoint
CREATE INDEX `allocations_by_job` ON `allocations` (`job_id`,`namespace`);--> statement-breakpoint
CREATE INDEX `allocations_by_node` ON `allocations` (`node_id`);--> statement-breakpoint
CREATE TABLE `collections` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `collections_by_key` ON `collections` (`key`);--> statement-breakpoint
CREATE TABLE `commits` (
	`idx` integer PRIMARY KEY NOT NULL,
	`token` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `deployments` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`job_id` text NOT NULL,
	`modified_at_ms` integer NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `deployments_by_key` ON `deployments` (`key`);--> statement-breakpoint
CREATE INDEX `deployments_by_job` ON `deployments` (`job_id`,`namespace`);--> statement-breakpoint
CREATE TABLE `evaluations` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`job_id` text NOT NULL,
	`closed_at_ms` integer,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `evaluations_by_key` ON `evaluations` (`key`);--> statement-breakpoint
CREATE INDEX `evaluations_by_job` ON `evaluations` (`job_id`,`namespace`);--> statement-breakpoint
CREATE TABLE `jobs` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`name` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `jobs_by_key` ON `jobs` (`key`);--> statement-breakpoint
CREATE TABLE `join_tokens` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `join_tokens_by_key` ON `join_tokens` (`key`);--> statement-breakpoint
CREATE TABLE `namespaces` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `namespaces_by_key` ON `namespaces` (`key`);--> statement-breakpoint
CREATE TABLE `nodes` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `nodes_by_key` ON `nodes` (`key`);--> statement-breakpoint
CREATE TABLE `policies` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `policies_by_key` ON `policies` (`key`);--> statement-breakpoint
CREATE TABLE `pools` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `pools_by_key` ON `pools` (`key`);--> statement-breakpoint
CREATE TABLE `revocations` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `revocations_by_key` ON `revocations` (`key`);--> statement-breakpoint
CREATE TABLE `scheduler_configs` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `scheduler_configs_by_key` ON `scheduler_configs` (`key`);--> statement-breakpoint
CREATE TABLE `services` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`job_id` text NOT NULL,
	`name` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `services_by_key` ON `services` (`key`);--> statement-breakpoint
CREATE INDEX `services_by_name` ON `services` (`name`,`namespace`);--> statement-breakpoint
CREATE TABLE `tokens` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`name` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `tokens_by_key` ON `tokens` (`key`);--> statement-breakpoint
CREATE INDEX `tokens_by_name` ON `tokens` (`name`);--> statement-breakpoint
CREATE TABLE `variables` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`name` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `variables_by_key` ON `variables` (`key`);--> statement-breakpoint
CREATE TABLE `versions` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`job_id` text NOT NULL,
	`version` integer NOT NULL,
	`submitted_at_ms` integer NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `versions_by_key` ON `versions` (`key`);--> statement-breakpoint
CREATE INDEX `versions_by_job` ON `versions` (`job_id`,`namespace`);