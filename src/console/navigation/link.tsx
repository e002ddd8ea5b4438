import type { ComponentChildren, TargetedMouseEvent, VNode } from "preact";
import { navigate } from "./location.ts";

interface LinkProps {
  href: string;
  class?: string;
  current?: boolean;
  tabIndex?: number;
  children: ComponentChildren;
}

export function Link({ href, current, children, ...rest }: LinkProps): VNode {
  const follow = (event: TargetedMouseEvent<HTMLAnchorElement>): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(href);
  };
  return (
    <a href={href} aria-current={current ? "page" : undefined} onClick={follow} {...rest}>
      {children}
    </a>
  );
}
