import { type FilledPath, pathTo } from "../../../model/replies/paths.ts";
import { Failure } from "../../failure.ts";

export function routeOf(variablePath: string): FilledPath<"/v1/var/:path"> {
  const segments = variablePath.split("/").filter(Boolean);
  // A URL would resolve dots, and so reach some other route.
  if (segments.length === 0 || segments.some((segment) => /^\.\.?$/.test(segment))) {
    throw new Failure(`"${variablePath}" is not a variable's path. Give one such as nomad/jobs/web.`);
  }
  return pathTo("/v1/var/:path", segments);
}
