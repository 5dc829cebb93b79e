// The sizes are those of "Supported schemas" in OpenAI's guide to structured outputs.
import { schemaError } from "./check.js";
import { describe, type StrictNode } from "./keywords.js";

export const MAX_OBJECT_DEPTH = 10;
const MAX_PROPERTIES = 5000;
const MAX_CHARACTERS = 120_000;
const MAX_ENUM_VALUES = 1000;
const LARGE_ENUM_VALUES = 250;
const MAX_LARGE_ENUM_CHARACTERS = 15_000;

const charactersOf = (values: unknown[]): number => values.reduce<number>((sum, one) => sum + String(one).length, 0);

/** Moves the enums that do not fit into their descriptions, largest first, and refuses what is still too large. */
export function fitLimits(nodes: StrictNode[], definitionNames: string[]): void {
  const names = nodes.flatMap((node) => Object.keys(node.properties ?? {}));
  if (names.length > MAX_PROPERTIES) {
    throw schemaError("#", `has more than the ${MAX_PROPERTIES} properties that the model takes`);
  }
  let characters = charactersOf([...names, ...definitionNames, ...nodes.map((node) => node.const ?? "")]);
  if (characters > MAX_CHARACTERS) {
    throw schemaError(
      "#",
      `has more than the ${MAX_CHARACTERS} characters of names and constants that the model takes`,
    );
  }
  let count = 0;
  const enums = nodes.flatMap((node) => (Array.isArray(node.enum) ? { node, values: node.enum } : []));
  for (const { node, values } of enums.sort((a, b) => a.values.length - b.values.length)) {
    const size = charactersOf(values);
    const tooLong = values.length > LARGE_ENUM_VALUES && size > MAX_LARGE_ENUM_CHARACTERS;
    if (tooLong || count + values.length > MAX_ENUM_VALUES || characters + size > MAX_CHARACTERS) {
      delete node.enum;
      describe(node, { enum: values });
    } else {
      count += values.length;
      characters += size;
    }
  }
}
