CREATE TABLE `volume_claims` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `volume_claims_by_key` ON `volume_claims` (`key`);--> statement-breakpoint
CREATE TABLE `volumes` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`namespace` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `volumes_by_key` ON `volumes` (`key`);