import type { VNode } from "preact";

interface FieldProps {
  label: string;
  value: string;
  onChange(value: string): void;
}

export function Filter({ label, value, onChange }: FieldProps): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export type Option = readonly [value: string, text: string];

export function Choice({ label, value, onChange, options }: FieldProps & { options: readonly Option[] }): VNode {
  return (
    <select aria-label={label} title={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Check({ label, on, onChange }: { label: string; on: boolean; onChange(on: boolean): void }): VNode {
  return (
    <label class="check">
      <input type="checkbox" checked={on} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}
