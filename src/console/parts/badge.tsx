import type { VNode } from "preact";

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const WORDS: Record<Exclude<Tone, "quiet">, string[]> = {
  good: ["running", "ready", "healthy", "successful", "success", "succeeded", "stable", "place"],
  busy: ["pending", "starting", "draining", "canary", "current", "move", "in-place", "deploying"],
  warn: [
    "ineligible",
    "paused",
    "misplaced",
    "outdated",
    "unknown",
    "disconnected",
    "replace",
    "waits",
    "skipped",
    "restarting",
  ],
  bad: ["failed", "failure", "lost", "down", "unhealthy", "blocked", "stranded", "stop", "timed-out"],
};

function toneOf(word: string): string {
  return Object.entries(WORDS).find(([, words]) => words.includes(word))?.[0] ?? "quiet";
}

export function Badge({ word, tone }: { word: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone ?? toneOf(word)}`}>{word}</span>;
}
