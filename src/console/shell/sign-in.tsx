import type { VNode } from "preact";
import { keepToken, request, token } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Question } from "../parts/action.tsx";
import { closeDialog } from "./open-dialog.ts";

const SELF = "/v1/acl/token/self";

async function signIn(fields: FormData): Promise<string> {
  const secret = String(fields.get("secret")).trim();
  await request(SELF, { secret });
  keepToken(secret);
  return "Signed in";
}

async function signOut(): Promise<string> {
  keepToken("");
  return "Signed out";
}

export function SignIn(): VNode {
  const { data, error } = useLive(SELF, { everyMs: 30_000 });
  if (token.value !== "") {
    return (
      <Question title="Your token" verb="Sign out" run={signOut} onClose={closeDialog}>
        {data && (
          <p>
            You are signed in with the {data.Type} token <strong>{data.Name || "without a name"}</strong>.{" "}
            {data.Policies?.length ? `Its policies: ${data.Policies.join(", ")}.` : ""}
          </p>
        )}
        {error && <p class="notice warn">The server does not take this token: {error.message}</p>}
        <p class="muted">Signing out removes it from this browser, and lets you enter another.</p>
      </Question>
    );
  }
  return (
    <Question title="Sign in" verb="Sign in" run={signIn} onClose={closeDialog}>
      {error?.message.includes("ACL support disabled") && (
        <p class="notice">This server has access control switched off, so it needs no token.</p>
      )}
      <label class="field">
        Secret ID
        <input name="secret" type="password" autocomplete="off" required pattern="\s*[!-~]+\s*" />
      </label>
      <p class="muted">The token stays in this browser until you sign out, and is sent only to this server.</p>
    </Question>
  );
}
