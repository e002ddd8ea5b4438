import type { JoinToken, Policy, Role, Token } from "../../model/acl/credentials.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { JoinTokenReply, PolicyStub, TokenReply, TokenStub } from "../../model/replies/acl.ts";
import { nullIfEmpty, timestamp } from "./values.ts";

/** By id. A token shows only those of its roles that exist. */
type Roles = ReadonlyMap<string, Role>;

/** Only a hash is stored, so the secret is known only while a token is made, and to its own bearer. */
export function tokenToWire(token: Token, roles: Roles, secret = ""): TokenReply {
  const own = (token.roleIds ?? []).flatMap((id) => roles.get(id) ?? []);
  return {
    AccessorID: token.accessorId,
    SecretID: secret,
    Name: token.name,
    Type: token.type,
    Policies: nullIfEmpty(token.policies),
    Roles: nullIfEmpty(own.map(({ id, name }) => ({ ID: id, Name: name }))),
    Global: token.global,
    CreateTime: timestamp(token.createdAtMs),
    ExpirationTime: timestamp(token.expiresAtMs),
    ExpirationTTL: token.expiresAtMs === null ? "" : formatDuration(toNs(token.expiresAtMs - token.createdAtMs)),
    CreateIndex: token.createIndex,
    ModifyIndex: token.modifyIndex,
  };
}

export function tokenStub(token: Token, roles: Roles): TokenStub {
  const { SecretID: _secret, ...stub } = tokenToWire(token, roles);
  return stub;
}

export function policyStub({ name, description, workload, createIndex, modifyIndex }: Policy): PolicyStub {
  return {
    Name: name,
    Description: description,
    JobACL: workload && {
      Namespace: workload.namespace,
      JobID: workload.jobId,
      Group: workload.group,
      Task: workload.task,
    },
    CreateIndex: createIndex,
    ModifyIndex: modifyIndex,
  };
}

export function joinTokenToWire(token: JoinToken): JoinTokenReply {
  return {
    ID: token.id,
    Pool: token.pool ?? "",
    CreateTime: timestamp(token.createdAtMs),
    ExpirationTime: timestamp(token.expiresAtMs),
  };
}
