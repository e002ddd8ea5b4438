import type { Command } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { wholeNumber } from "../../option-values.ts";
import { print } from "../../terminal/print.ts";
import { openJob } from "./read.ts";

interface TagOptions extends ClientOptions {
  name: string;
  description?: string;
  version?: number;
}

async function apply(typed: string, options: TagOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const { name, description: Description, version: Version = job.Version } = options;
  const reply = await api.put(pathTo("/v1/job/:id/versions/:name/tag", job.ID, name), { Version, Description });
  present(options, reply, () => print(`Version ${Version} of job "${job.ID}" is tagged "${name}".`));
}

async function unset(typed: string, options: TagOptions): Promise<void> {
  const { api, job } = await openJob(typed, options);
  const reply = await api.delete(pathTo("/v1/job/:id/versions/:name/tag", job.ID, options.name));
  present(options, reply, () => print(`Job "${job.ID}" no longer has the tag "${options.name}".`));
}

export function defineTags(job: Command): void {
  const tag = job.command("tag").description("Name a version, and keep it from being collected");
  subcommand(tag, "apply <job>", "Tag a version", ["job tag apply --name golden web"])
    .requiredOption("--name <name>", "the tag")
    .option("--description <text>", "what is special about the version")
    .option("--version <number>", "the version, if not the current one", wholeNumber)
    .action(apply);
  subcommand(tag, "unset <job>", "Remove a tag", ["job tag unset --name golden web"])
    .requiredOption("--name <name>", "the tag")
    .action(unset);
}
