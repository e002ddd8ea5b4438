import { restriction, type Settings } from "../settings.ts";
import { driverSwitch } from "./driver-switch.ts";

export const RAW_EXEC: Settings = {
  enabled: driverSwitch("raw_exec"),
  denied_host_uids: restriction("Drover cannot keep raw_exec tasks from running as these users."),
  denied_host_gids: restriction("Drover cannot keep raw_exec tasks from running in these groups."),
  denied_envvars: restriction("Drover cannot keep these variables from raw_exec tasks."),
};
