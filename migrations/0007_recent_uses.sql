CREATE TABLE `recent_uses` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `recent_uses_by_key` ON `recent_uses` (`key`);