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
CREATE UNIQUE INDEX `former_nodes_by_key` ON `former_nodes` (`key`);