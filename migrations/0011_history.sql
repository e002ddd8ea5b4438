CREATE TABLE `history_pages` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `history_pages_by_key` ON `history_pages` (`key`);