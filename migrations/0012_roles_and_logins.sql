CREATE TABLE `auth_methods` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `auth_methods_by_key` ON `auth_methods` (`key`);--> statement-breakpoint
CREATE TABLE `binding_rules` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `binding_rules_by_key` ON `binding_rules` (`key`);--> statement-breakpoint
CREATE TABLE `one_time_tokens` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `one_time_tokens_by_key` ON `one_time_tokens` (`key`);--> statement-breakpoint
CREATE TABLE `roles` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `roles_by_key` ON `roles` (`key`);