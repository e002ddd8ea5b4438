CREATE TABLE `quotas` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`body` text NOT NULL,
	`details` text
);
--> statement-breakpoint
CREATE UNIQUE INDEX `quotas_by_key` ON `quotas` (`key`);--> statement-breakpoint
UPDATE `variables` SET `body` = json_set(`body`, '$.bytes', coalesce(length(`details`), 0) * 3 / 4);
