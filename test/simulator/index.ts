export { describeFailure, Simulation } from "./simulation.ts";
export { runTwice } from "./twice.ts";
