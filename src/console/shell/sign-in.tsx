import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { TokenReply } from "../../model/replies/acl.ts";
import { keepToken, post, request, token } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Question } from "../parts/action.tsx";
import { Choice, type Option } from "../parts/fields.tsx";
import { useShared } from "../parts/shared-value.ts";
import { forgetUnsaved, unsaved } from "../parts/unsaved.ts";
import { forgetEditsUpTo } from "../run/edits.ts";
import { goToProvider, loginFault, signInWith } from "./login-flow.ts";
import { closeDialog, openDialog } from "./open-dialog.ts";

const SELF = "/v1/acl/token/self";
const SELDOM = { everyMs: 30_000 };

/** Without a method, the secret is a token's. */
async function signIn(fields: FormData, AuthMethodName: string): Promise<string> {
  const secret = String(fields.get("secret")).trim();
  if (AuthMethodName !== "") return signInWith(await post("/v1/acl/login", { AuthMethodName, LoginToken: secret }));
  return signInWith(await (await request(SELF, { secret })).json());
}

async function signOut(): Promise<string> {
  keepToken("");
  forgetEditsUpTo(Infinity);
  forgetUnsaved(...unsaved.value.keys());
  return "Signed out";
}

function close(): void {
  loginFault.set("");
  closeDialog();
}

function LoginFault(): VNode | null {
  const fault = useShared(loginFault);
  return fault === "" ? null : (
    <p class="notice bad" role="alert">
      {fault}
    </p>
  );
}

function TokenFacts({ Type, Name, Policies, Roles, ExpirationTime }: TokenReply): VNode {
  return (
    <p>
      You are signed in with the {Type} token <strong>{Name || "without a name"}</strong>.
      {Roles && ` Its roles: ${Roles.map((role) => role.Name).join(", ")}.`}
      {Policies && ` Its policies: ${Policies.join(", ")}.`}
      {ExpirationTime && ` It lasts until ${new Date(ExpirationTime).toLocaleString()}.`}
    </p>
  );
}

export function OwnToken(): VNode {
  const { data, error } = useLive(SELF, SELDOM);
  const titles = Array.from(useShared(unsaved).values(), ({ title }) => title);
  return (
    <Question title="Your token" verb="Sign out" run={signOut} onClose={close}>
      {data && <TokenFacts {...data} />}
      {error && <p class="notice warn">The server does not take this token: {error.message}</p>}
      <p class="muted">
        Signing out removes it from this browser, along with unsubmitted job files from tabs that you have closed.
      </p>
      {titles.length > 0 && <p class="notice warn">It also discards what you have not saved: {titles.join("; ")}</p>}
      <div class="actions">
        <button type="button" onClick={() => openDialog.set("sign-in")}>
          Use another token
        </button>
      </div>
    </Question>
  );
}

export function SignIn(): VNode {
  const { data: methods = [], error } = useLive("/v1/acl/auth-methods", SELDOM);
  const [jwtMethod, setJwtMethod] = useState("");
  const providers = methods.filter(({ Type }) => Type === "OIDC").sort((a, b) => Number(b.Default) - Number(a.Default));
  const jwtKinds = methods.filter(({ Type }) => Type === "JWT").map(({ Name }): Option => [Name, `A JWT for ${Name}`]);
  // The token may come from another tab.
  useEffect(() => token.subscribe(() => token.value !== "" && close()), []);
  const isOff = error?.message.includes("ACL support disabled");
  return (
    <Question title="Sign in" verb="Sign in" run={(fields) => signIn(fields, jwtMethod)} onClose={close}>
      {isOff && <p class="notice">This server has access control switched off, so it needs no token.</p>}
      {error && !isOff && <p class="notice warn">The auth methods cannot be listed: {error.message}</p>}
      <LoginFault />
      {providers.map(({ Name }) => (
        <button key={Name} type="button" class="primary" onClick={() => goToProvider(Name)}>
          Sign in with {Name}
        </button>
      ))}
      {jwtKinds.length > 0 && (
        <Choice
          label="Kind of secret"
          value={jwtMethod}
          options={[["", "An ACL token"], ...jwtKinds]}
          onChange={setJwtMethod}
        />
      )}
      <label class="field">
        {jwtMethod === "" ? "Secret ID" : "JWT"}
        <input name="secret" type="password" autocomplete="off" required pattern="\s*[!-~]+\s*" />
      </label>
      <p class="muted">The token stays in this browser until you sign out, and is sent only to this server.</p>
    </Question>
  );
}
