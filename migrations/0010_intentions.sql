CREATE TABLE `intentions` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `intentions_by_key` ON `intentions` (`key`);