import { createRawExecDriver } from "../../src/agent/drivers/raw-exec/driver.ts";
import type { AgentOptions } from "../../src/cli/agent-config/options.ts";
import { processSettingsOf } from "../../src/cli/agent-config/process-settings.ts";

/** The driver as an agent without a configuration file has it. */
export const rawExec = createRawExecDriver(processSettingsOf({ dataDir: "" } as AgentOptions).rawExec);
