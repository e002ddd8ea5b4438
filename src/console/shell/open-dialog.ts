import { SharedValue } from "../parts/shared-value.ts";

/** Which of the dialogs that every page shares is open. */
export const openDialog = new SharedValue<"search" | "sign-in" | "token" | "keys" | null>(null);

export function closeDialog(): void {
  openDialog.set(null);
}
