export { type GenerateOptions, type GenerateResult, generateProtocol } from "./generate.js";
