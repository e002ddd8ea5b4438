import { type DatabaseEnv, regionSetting } from "../../store/databases.ts";

/** An object starts near its first caller and never moves, unless that caller says where. So every caller does. */
export function objectIn<T extends Rpc.DurableObjectBranded | undefined>(
  env: DatabaseEnv,
  regionName: string,
  objects: DurableObjectNamespace<T>,
  id: DurableObjectId,
): DurableObjectStub<T> {
  return objects.get(id, { locationHint: regionSetting(env, regionName).location ?? env.LOCATION });
}
