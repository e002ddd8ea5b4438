import type { Role } from "../../model/acl/credentials.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import type { Context } from "../core/context.ts";
import type { Handler } from "./handler.ts";

function requireRole({ state }: Context, id: string): Role {
  const role = state.get("role", id);
  if (!role) throw new Refusal(404, "ACL role not found");
  return role;
}

export const putRole: Handler<"putRole"> = (context, { role }): Role => {
  const { state, newId } = context;
  const id = role.id === "" ? newId() : requireRole(context, role.id).id;
  if ([...state.all("role")].some((other) => other.name === role.name && other.id !== id)) {
    throw new Refusal(400, `role with name ${role.name} already exists`);
  }
  const unknown = role.policies.find((name) => !state.get("policy", name));
  if (unknown !== undefined) throw new Refusal(400, `cannot find policy ${unknown}`);
  return state.put("role", { ...role, id });
};

/** Tokens keep its id, which then grants nothing, even if another role takes the name. */
export const deleteRole: Handler<"deleteRole"> = (context, { id }): Nothing => {
  context.state.delete("role", requireRole(context, id).id);
  return {};
};
