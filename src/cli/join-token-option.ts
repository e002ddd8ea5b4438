import { InvalidArgumentError, Option } from "commander";

export function joinTokenOption(): Option {
  return new Option("--join-token <secret>", 'from "drover node join-token", for a server with a root secret')
    .env("DROVER_JOIN_TOKEN")
    .argParser((written) => {
      if (!/^[\w-]*$/.test(written.trim())) throw new InvalidArgumentError("That is not a join token.");
      return written.trim();
    });
}
