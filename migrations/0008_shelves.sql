CREATE TABLE `shelves` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `shelves_by_key` ON `shelves` (`key`);--> statement-breakpoint
ALTER TABLE `jobs` ADD `shelf` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `jobs` ADD `turn` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `jobs` ADD `token` text;--> statement-breakpoint
CREATE INDEX `jobs_by_shelf` ON `jobs` (`shelf`,`turn`,`key`);--> statement-breakpoint
CREATE INDEX `jobs_by_token` ON `jobs` (`token`) WHERE token IS NOT NULL;--> statement-breakpoint
CREATE INDEX `allocations_live` ON `allocations` (`retired_at_ms`) WHERE retired_at_ms IS NULL;--> statement-breakpoint
CREATE INDEX `evaluations_open` ON `evaluations` (`closed_at_ms`) WHERE closed_at_ms IS NULL;