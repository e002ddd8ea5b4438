import type { JoinToken, Policy, Token } from "../../model/acl/credentials.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { JoinTokenReply, PolicyStub, TokenReply, TokenStub } from "../../model/replies/acl.ts";
import { nullIfEmpty, timestamp } from "./values.ts";

/** Only a hash is stored, so the secret is known only while a token is made, and to its own bearer. */
export function tokenToWire(token: Token, secret = ""): TokenReply {
  return {
    AccessorID: token.accessorId,
    SecretID: secret,
    Name: token.name,
    Type: token.type,
    Policies: nullIfEmpty(token.policies),
    Roles: null,
    Global: token.global,
    CreateTime: timestamp(token.createdAtMs),
    ExpirationTime: timestamp(token.expiresAtMs),
    ExpirationTTL: token.expiresAtMs === null ? "" : formatDuration(toNs(token.expiresAtMs - token.createdAtMs)),
    CreateIndex: token.createIndex,
    ModifyIndex: token.modifyIndex,
  };
}

export function tokenStub(token: Token): TokenStub {
  const { SecretID: _secret, ...stub } = tokenToWire(token);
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
