import { checkKinds, type Shape } from "@codex-harness/internal";
import { CodexError, type UserInput } from "@codex-harness/protocol";
import type { TurnOptions as RuntimeOptions } from "@codex-harness/runtime";
import type { CyberAccessProgram, Input, TurnOptions } from "../api/options.js";
import { execHas, SINCE } from "../versions.js";

const TURN_OPTIONS: Shape<TurnOptions> = { cyberAccessProgram: "string", outputSchema: "object", signal: "other" };
const PROGRAMS = new Map<CyberAccessProgram, string>([
  ["standard", "standard"],
  ["daybreak_blue", "daybreakBlue"],
  ["daybreak_red", "daybreakRed"],
]);

/** The message as `codex exec` builds it: the images, and then all the text as one part. */
export function toMessage(input: Input): UserInput[] {
  if (typeof input === "string") return [{ type: "text", text: input }];
  if (!Array.isArray(input)) throw new CodexError("invalid_option", "The input must be text or a list of parts.");
  const texts = input.flatMap((part) => (part.type === "text" ? part.text : []));
  const paths = input.flatMap((part) => (part.type === "local_image" ? part.path : []));
  return [...paths.map((path) => ({ type: "localImage" as const, path })), { type: "text", text: texts.join("\n\n") }];
}

export function sendingOptions(options: TurnOptions, codexVersion: string | undefined): RuntimeOptions {
  checkKinds(options, TURN_OPTIONS);
  const { outputSchema, cyberAccessProgram } = options;
  // As a raw field the schema is neither rewritten nor enforced.
  const params = { outputSchema };
  if (cyberAccessProgram === undefined) return { params };
  if (!PROGRAMS.has(cyberAccessProgram)) {
    const message = `cyberAccessProgram is "${cyberAccessProgram}". Use one of ${[...PROGRAMS.keys()].join(", ")}.`;
    throw new CodexError("invalid_option", message);
  }
  // An older server would ignore the field without a word.
  if (!execHas("cyberAccessProgram", codexVersion)) {
    const message = `cyberAccessProgram needs Codex ${SINCE.cyberAccessProgram} or later, and this is ${codexVersion}.`;
    throw new CodexError("version_unsupported", message);
  }
  return { params, uncheckedParams: { cyberAccessProgram: PROGRAMS.get(cyberAccessProgram) } };
}
