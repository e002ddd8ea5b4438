import type { ComponentChildren, TargetedMouseEvent, VNode } from "preact";
import { type Need, useLack } from "../data/rights.tsx";
import { announce } from "./toast.tsx";

interface GuardedButtonProps {
  needs: readonly Need[];
  type?: "button" | "submit";
  class?: string;
  disabled?: boolean;
  onClick?(): void;
  children: ComponentChildren;
}

/** For a token that may not use it, it is dimmed. A key or a finger can still press it then, to be told why. */
export function GuardedButton({ needs, type = "button", onClick, ...rest }: GuardedButtonProps): VNode {
  const lack = useLack(needs);
  if (lack === "") return <button type={type} onClick={onClick} {...rest} />;
  const why = `Your token does not allow this. It needs ${lack}.`;
  const explain = (event: TargetedMouseEvent<HTMLButtonElement>): void => {
    event.preventDefault();
    announce(why);
  };
  return <button type={type} aria-disabled="true" title={why} onClick={explain} {...rest} />;
}
