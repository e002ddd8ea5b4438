ALTER TABLE `versions` ADD `base_id` integer;--> statement-breakpoint
ALTER TABLE `versions` ADD `scaled` integer DEFAULT 0 NOT NULL;