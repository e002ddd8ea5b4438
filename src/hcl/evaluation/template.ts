import { locate } from "../error.ts";
import type { TemplatePart } from "../syntax/tree.ts";
import { checkSize } from "../values/size.ts";
import { asBool, asString, type Value } from "../values/value.ts";
import { evaluate, evaluateAs, iterate } from "./evaluate.ts";
import { isRuntimeReference } from "./reference.ts";
import type { Scope } from "./scope.ts";

export function evaluateTemplate(parts: TemplatePart[], scope: Scope): Value {
  const [only] = parts;
  // A string that is one interpolation and nothing else keeps the value's type.
  if (parts.length === 1 && only?.kind === "interpolation") return interpolate(only, scope);
  const text = render(parts, scope);
  scope.budget.spendOn(text);
  return text;
}

function render(parts: TemplatePart[], scope: Scope): string {
  let text = "";
  try {
    scope.budget.enter();
    for (const part of parts) {
      text += renderPart(part, scope);
      checkSize(text.length);
    }
  } finally {
    scope.budget.leave();
  }
  return text;
}

function renderPart(part: TemplatePart, scope: Scope): string {
  switch (part.kind) {
    case "text":
      return part.text;
    case "interpolation": {
      const value = interpolate(part, scope);
      return locate(part.expression.at, () => asString(value));
    }
    case "if":
      return render(evaluateAs(part.condition, scope, asBool) ? part.whenTrue : part.whenFalse, scope);
    case "for": {
      let text = "";
      for (const turn of iterate(part.loop, scope)) {
        text += render(part.parts, turn);
        checkSize(text.length);
      }
      return text;
    }
  }
}

/** A runtime reference stays just as it was written, inner spaces included, but not strip markers or line ends. */
function interpolate({ expression, written }: Extract<TemplatePart, { kind: "interpolation" }>, scope: Scope): Value {
  const value = evaluate(expression, scope);
  if (!isRuntimeReference(expression, scope)) return value;
  scope.budget.spendOn(written);
  return /^\$\{~|~\}$|\n/.test(written) ? value : written;
}
