import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Short files that take long. */
const LONG = /\/(mutations|simulator|crash|malformed|deploy|package|guides|autoscaling|morning-after)\.test\.ts$/;

/** In a fresh checkout Vitest starts the largest files first, and a long one that came last would leave cores idle. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const sorted = await super.sort(files);
    const isLong = ({ moduleId }: TestSpecification) => LONG.test(moduleId);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}
