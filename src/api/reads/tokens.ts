import type { Token } from "../../model/acl/credentials.ts";
import type { TokenReply, TokenStub } from "../../model/replies/acl.ts";
import type { RecordReader, Row } from "../../store/reader.ts";
import { tokenStub, tokenToWire } from "../wire/acl.ts";

export async function presentToken(store: RecordReader, token: Token, secret = ""): Promise<TokenReply> {
  return tokenToWire(token, await store.getMany("role", token.roleIds ?? []), secret);
}

export async function presentTokenStubs(store: RecordReader, rows: readonly Row<"token">[]): Promise<TokenStub[]> {
  const tokens = rows.map(({ record }) => record);
  const roleIds = tokens.flatMap((token) => token.roleIds ?? []);
  const roles = await store.getMany("role", roleIds);
  return tokens.map((token) => tokenStub(token, roles));
}
