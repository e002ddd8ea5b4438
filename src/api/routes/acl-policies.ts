import * as z from "zod";
import { parsePolicy } from "../../hcl/policy/parse-policy.ts";
import type { Workload } from "../../model/acl/credentials.ts";
import { NAMESPACE_CAPABILITIES, VARIABLE_CAPABILITIES } from "../../model/acl/policy-rules.ts";
import { block, fitsInBytes, requiredText } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { PolicyStub, RightsReply } from "../../model/replies/acl.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow, MANAGES_ACCESS } from "../auth/allow.ts";
import { aclNameField } from "../auth/fields.ts";
import type { Permission } from "../auth/permission.ts";
import { nameOfBodyOrPath, textUpTo } from "../kit/bodies.ts";
import { listQuery, listResponse, nameStartsWith, wholeListResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { policyStub } from "../wire/acl.ts";

const MAX_POLICY_BYTES = 32_768;

const RESERVED_NAMES = new Map([
  ["anonymous", "every request needs a token, so there is no anonymous policy"],
  ["self", "it names the request's own policies"],
]);

const holder: Permission = {
  needs: "a token that has the policy",
  allows: ({ policies, param }) => policies.includes(param("name")),
};

const workloadField = block({
  Namespace: textUpTo(128),
  JobID: textUpTo(512),
  Group: textUpTo(512),
  Task: textUpTo(512),
})
  .refine((parts) => parts.Namespace !== "" || parts.JobID === "", "a JobID needs a Namespace")
  .refine((parts) => parts.JobID !== "" || parts.Group === "", "a Group needs a JobID")
  .refine((parts) => parts.Group !== "" || parts.Task === "", "a Task needs a Group")
  .refine((parts) => !parts.Namespace.includes("*"), "Namespace takes a name, not a pattern")
  .prefault({})
  .transform(({ Namespace, JobID, Group, Task }): Workload | null =>
    Namespace === "" ? null : { namespace: Namespace, jobId: JobID, group: Group, task: Task },
  );

const policyBody = block(
  {
    Name: aclNameField.optional(),
    Description: textUpTo(256),
    Rules: requiredText.refine(
      (rules) => fitsInBytes(rules, MAX_POLICY_BYTES),
      `is longer than the limit of ${MAX_POLICY_BYTES} bytes`,
    ),
    JobACL: workloadField,
  },
  { dropped: ["Hash", "RulesJSON", "CreateIndex", "ModifyIndex"] },
);

async function putPolicy({ body, region, param }: Call<unknown, z.infer<typeof policyBody>>): Promise<null> {
  const name = nameOfBodyOrPath(aclNameField, body.Name, param("name"));
  const reserved = RESERVED_NAMES.get(name);
  if (reserved !== undefined) throw new Refusal(400, `invalid request: Name: is reserved: ${reserved}`);
  const rules = parsePolicy(body.Rules);
  if (rules.operatorCapabilities?.includes("snapshot-save")) {
    throw new Refusal(
      400,
      "invalid policy: snapshot-save: a snapshot holds every secret, so it needs a management token",
    );
  }
  const policy = { name, description: body.Description, rules, workload: body.JobACL };
  await region.execute("putPolicy", { policy, source: body.Rules });
  return null;
}

async function ownPolicies({ store, access }: Call): Promise<PolicyStub[]> {
  const rows = await store.all("policy", { keys: access.policies });
  return rows.map(({ record }) => policyStub(record));
}

async function ownRights({ store, access, namespace, query }: Call<{ variable?: string }>): Promise<RightsReply> {
  const { rights } = access;
  const { variable: path } = query;
  const names = rights.isManagement ? [] : (await store.all("namespace")).map(({ record }) => record.name);
  const granted = names
    .filter((name) => rights.knowsNamespace(name))
    .map((name) => [name, NAMESPACE_CAPABILITIES.filter((each) => rights.inNamespace(name, each))]);
  return {
    Unlimited: rights.isManagement,
    WritesNodes: rights.inArea("node", "write"),
    Namespaces: Object.fromEntries(granted),
    Variable: VARIABLE_CAPABILITIES.filter(
      (each) => each !== "deny" && (path ? rights.onVariable({ namespace, path }, each) : rights.onSomeVariable(each)),
    ),
  };
}

export const aclPolicyRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/acl/policies",
    summary: "List policies: all for a management token, otherwise its own",
    permission: allow.withAcls(allow.anyToken),
    query: listQuery,
    watch: () => [watchKey.all("policy")],
    async handle(call) {
      if (!call.access.rights.isManagement) return wholeListResponse(call, await ownPolicies(call), nameStartsWith);
      return listResponse(call, {
        kind: "policy",
        selection: { keyPrefix: call.query.prefix },
        present: (rows) => rows.map(({ record }) => policyStub(record)),
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/acl/policy/self",
    summary: "List the policies of the request's own token",
    permission: allow.withAcls(allow.anyToken),
    handle: (call) => ownPolicies(call),
  }),
  route({
    method: "GET",
    path: "/drover/v1/rights",
    summary: "Say what the request's own token may do in each namespace, to nodes and to a variable",
    permission: allow.anyToken,
    query: z.object({ variable: z.string().max(512).optional() }),
    handle: ownRights,
  }),
  route({
    method: "GET",
    path: "/v1/acl/policy/:name",
    summary: "Read a policy",
    permission: allow.withAcls(allow.either(allow.management, holder)),
    watch: ({ param }) => [watchKey.one("policy", param("name"))],
    async handle({ store, param }) {
      const { record, details } = found(await store.getWithDetails("policy", param("name")), "ACL policy");
      return { ...policyStub(record), Rules: JSON.parse(found(details, "ACL policy")) };
    },
  }),
  route({
    method: WRITE,
    path: "/v1/acl/policy/:name",
    summary: "Write a policy",
    permission: MANAGES_ACCESS,
    body: policyBody,
    handle: putPolicy,
  }),
  route({
    method: "DELETE",
    path: "/v1/acl/policy/:name",
    summary: "Delete a policy",
    permission: MANAGES_ACCESS,
    handle: ({ region, param }) => region.execute("deletePolicy", { name: param("name") }),
  }),
];
