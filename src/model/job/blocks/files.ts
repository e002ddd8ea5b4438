import type * as z from "zod";
import { SECOND_NS } from "../duration.ts";
import { block, duration, flag, integer, oneOf, orNull, requiredText, text, textList, textMap } from "./fields.ts";

const changeScriptSchema = block({
  Command: requiredText,
  Args: textList,
  Timeout: duration.default(5 * SECOND_NS),
  FailOnError: flag,
});

const ownerIdSchema = orNull(integer(-1, 2 ** 32 - 2));

export const templateSchema = block({
  SourcePath: text,
  DestPath: requiredText,
  EmbeddedTmpl: text,
  ChangeMode: oneOf("noop", "restart", "signal", "script").default("restart"),
  ChangeSignal: requiredText.toUpperCase().default(""),
  ChangeScript: orNull(changeScriptSchema),
  Once: flag,
  Splay: duration.default(5 * SECOND_NS),
  Perms: requiredText.regex(/^0*[0-7]{1,4}$/, 'must be octal permissions, such as "0644"').default("0644"),
  Uid: ownerIdSchema,
  Gid: ownerIdSchema,
  LeftDelim: requiredText.default("{{"),
  RightDelim: requiredText.default("}}"),
  Envvars: flag,
  Wait: orNull(block({ Min: orNull(duration), Max: orNull(duration) })),
  ErrMissingKey: flag,
  VaultGrace: duration.default(0),
});

export const artifactSchema = block({
  GetterSource: requiredText,
  GetterOptions: textMap,
  GetterHeaders: textMap,
  GetterMode: oneOf("any", "file", "dir").default("any"),
  GetterInsecure: flag,
  RelativeDest: text,
  Chown: flag,
});

export type ChangeScript = z.output<typeof changeScriptSchema>;
export type Template = z.output<typeof templateSchema>;
export type Artifact = z.output<typeof artifactSchema>;
