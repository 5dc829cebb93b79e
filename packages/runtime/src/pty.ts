export { launchPty } from "./terminal/launch.js";
