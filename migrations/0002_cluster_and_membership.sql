CREATE TABLE `clusters` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `clusters_by_key` ON `clusters` (`key`);--> statement-breakpoint
CREATE TABLE `former_nodes` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `former_nodes_by_key` ON `former_nodes` (`key`);--> statement-breakpoint
CREATE TABLE `revoked_tokens` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `revoked_tokens_by_key` ON `revoked_tokens` (`key`);