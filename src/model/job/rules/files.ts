import { getterOf, UNKNOWN_GETTER } from "../getters.ts";
import type { Artifact, Template } from "../job.ts";
import { checkSignal, checkStaysInAllocation } from "./names.ts";
import { isInterpolated, quote, type Report } from "./report.ts";

/** A task's folder is directly inside its allocation's. */
export const TASK_FOLDER_DEPTH = 1;

const CHECKSUM_DIGITS = new Map([
  ["md5", 32],
  ["sha1", 40],
  ["sha256", 64],
  ["sha512", 128],
]);

export function checkTemplate(template: Template, report: Report): void {
  const { SourcePath, EmbeddedTmpl, DestPath, ChangeMode, ChangeSignal, ChangeScript, Envvars, Wait } = template;
  if (SourcePath === "" && EmbeddedTmpl === "") report.error("EmbeddedTmpl", "a template needs data or a source");
  checkStaysInAllocation("SourcePath", SourcePath, TASK_FOLDER_DEPTH, report);
  checkStaysInAllocation("DestPath", DestPath, TASK_FOLDER_DEPTH, report);

  if (ChangeMode === "signal") {
    checkSignal("ChangeSignal", ChangeSignal, report);
    if (Envvars) report.error("ChangeMode", "a signal cannot deliver new environment variables");
  }
  if (ChangeMode === "script" && ChangeScript === null)
    report.error("ChangeScript", 'is required by ChangeMode "script"');
  if (Wait?.Min && Wait.Max !== null && Wait.Min > Wait.Max) report.error("Wait.Min", "must not be more than Max");
  if (template.VaultGrace > 0) report.warn("VaultGrace", "has no effect");
}

export function checkArtifact(artifact: Artifact, report: Report): void {
  const { GetterSource, GetterOptions, GetterHeaders, RelativeDest } = artifact;
  const getter = getterOf(GetterSource);
  if (getter === null && !isInterpolated(GetterSource.replace(/(::|:\/\/).*/s, ""))) {
    report.error("GetterSource", `${UNKNOWN_GETTER}, not hg or gcs`);
  }
  if (getter === "git" && /^git::(\w+::|file:|[./~-])/i.test(GetterSource.trim())) {
    report.error("GetterSource", "git fetches only over https, http, ssh and git");
  }
  if (getter !== null && getter !== "http" && Object.keys(GetterHeaders).length > 0) {
    report.error("GetterHeaders", "are only for HTTP(S) sources");
  }
  checkStaysInAllocation("RelativeDest", RelativeDest, TASK_FOLDER_DEPTH, report);

  const { checksum } = GetterOptions;
  if (checksum === undefined || isInterpolated(checksum) || checksum.startsWith("file:")) return;
  const [, algorithm = "", digits = ""] = /^(\w+):([\da-f]+)$/i.exec(checksum.trim()) ?? [];
  if (CHECKSUM_DIGITS.get(algorithm) !== digits.length) {
    report.error(
      "GetterOptions.checksum",
      `${quote(checksum)} is not md5, sha1, sha256 or sha512, a colon and a digest`,
    );
  }
}
