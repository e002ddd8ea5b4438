CREATE TABLE `reservations` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `reservations_by_key` ON `reservations` (`key`);