import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import type { Context } from "../core/context.ts";

export type Handler<Name extends CommandName> = (context: Context, input: CommandInput<Name>) => CommandResult<Name>;
