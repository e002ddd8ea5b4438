CREATE TABLE `ended_jobs` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `ended_jobs_by_key` ON `ended_jobs` (`key`);