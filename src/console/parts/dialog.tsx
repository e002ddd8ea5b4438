import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps the focus inside it, and closes it on Escape. */
export function Dialog({ title, onClose, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const dialog = element.current;
    dialog?.showModal();
    return () => {
      dialog?.close();
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  // The browser also tells of the closing of one that is no longer rendered, which nobody has asked for.
  return (
    <dialog ref={element} aria-labelledby={titleId} onClose={() => element.current?.isConnected && onClose()}>
      <h2 id={titleId}>{title}</h2>
      {children}
    </dialog>
  );
}
