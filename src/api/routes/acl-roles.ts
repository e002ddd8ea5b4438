import type * as z from "zod";
import type { Role } from "../../model/acl/credentials.ts";
import { block, listOf, text } from "../../model/job/blocks/fields.ts";
import type { RoleReply } from "../../model/replies/login.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Access } from "../auth/access.ts";
import { allow, MANAGES_ACCESS } from "../auth/allow.ts";
import { aclNameField, idOfBodyOrPath, MAX_LINKS } from "../auth/fields.ts";
import type { Permission } from "../auth/permission.ts";
import { textUpTo } from "../kit/bodies.ts";
import { byIdPrefix, idStartsWith, listQuery, listResponse, wholeListResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { roleToWire } from "../wire/login.ts";

function ownRoleIds({ caller }: Pick<Access, "caller">): readonly string[] {
  return (caller.kind === "token" && caller.token.roleIds) || [];
}

async function roleNamed(store: RecordReader, name: string): Promise<Role | undefined> {
  return (await store.first("role", { fields: { name } }, 1))[0]?.record;
}

const holder: Permission = {
  needs: "a token that has the role",
  async allows(attempt): Promise<boolean> {
    const id = attempt.param("id") || (await roleNamed(attempt.store, attempt.param("name")))?.id;
    return id !== undefined && ownRoleIds(attempt).includes(id);
  },
};

const mayRead = allow.withAcls(allow.either(allow.management, holder));

const roleBody = block(
  {
    ID: text,
    Name: aclNameField,
    Description: textUpTo(256),
    Policies: listOf(block({ Name: aclNameField })).refine(
      ({ length }) => length > 0 && length <= MAX_LINKS,
      `must be 1 to ${MAX_LINKS} policies`,
    ),
  },
  { dropped: ["Hash", "CreateIndex", "ModifyIndex"] },
);

async function putRole({ body, region, param }: Call<unknown, z.infer<typeof roleBody>>): Promise<RoleReply> {
  const policies = [...new Set(body.Policies.map(({ Name }) => Name))];
  const role = { id: idOfBodyOrPath(body.ID, param("id")), name: body.Name, description: body.Description, policies };
  return roleToWire(await region.execute("putRole", { role }));
}

const writesRole = { method: WRITE, permission: MANAGES_ACCESS, body: roleBody, handle: putRole };

export const aclRoleRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/acl/roles",
    summary: "List roles: all for a management token, otherwise its own",
    permission: allow.withAcls(allow.anyToken),
    query: listQuery,
    watch: () => [watchKey.all("role")],
    async handle(call) {
      if (call.access.rights.isManagement) {
        return listResponse(call, {
          kind: "role",
          selection: byIdPrefix(call.query.prefix),
          present: (rows) => rows.map(({ record }) => roleToWire(record)),
        });
      }
      const own = await call.store.all("role", { keys: ownRoleIds(call.access) });
      const roles = own.map(({ record }) => roleToWire(record));
      return wholeListResponse(call, roles, idStartsWith);
    },
  }),
  route({ ...writesRole, path: "/v1/acl/role", summary: "Create a role" }),
  route({ ...writesRole, path: "/v1/acl/role/:id", summary: "Change a role, and so all the tokens that have it" }),
  route({
    method: "GET",
    path: "/v1/acl/role/:id",
    summary: "Read a role",
    permission: mayRead,
    watch: ({ param }) => [watchKey.one("role", param("id"))],
    handle: async ({ store, param }) => roleToWire(found(await store.get("role", param("id")), "ACL role")),
  }),
  route({
    method: "GET",
    path: "/v1/acl/role/name/:name",
    summary: "Read a role by its name",
    permission: mayRead,
    watch: () => [watchKey.all("role")],
    handle: async ({ store, param }) => roleToWire(found(await roleNamed(store, param("name")), "ACL role")),
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/role/:id",
    summary: "Delete a role, which its tokens lose at once",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deleteRole", { id: param("id") }),
  }),
];
