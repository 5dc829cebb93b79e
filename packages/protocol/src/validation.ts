import { type MethodKind, PINNED_PROTOCOL, type Protocol } from "./methods.js";

/** One way in which a value departs from the schema. */
export interface Issue {
  kind: "unknown-field" | "unknown-value" | "unknown-variant" | "missing-field" | "wrong-type";
  /** A JSON Pointer into the value. */
  path: string;
  /** Names the path and what was expected. It never quotes the value, which may be a secret. */
  message: string;
}

/** Returns no issues for a valid value. A long list is cut short. */
export type Validator = (value: unknown) => readonly Issue[];

interface AjvError {
  instancePath: string;
  keyword: string;
  params: Record<string, unknown>;
}
type AjvValidator = ((value: unknown) => boolean) & { errors: AjvError[] };
interface Entry {
  params?: () => Promise<AjvValidator>;
  result?: () => Promise<AjvValidator>;
  paramsOptional?: true;
}

const VALID: readonly Issue[] = Object.freeze([]);

/** Every method of one kind. */
export function methodNames(kind: MethodKind, protocol: Protocol = PINNED_PROTOCOL): string[] {
  return Object.keys(protocol.methods[kind]);
}

/** Loads the validator for one side of one method. Resolves to `undefined` for a method that the protocol lacks. */
export async function loadValidator(
  kind: MethodKind,
  method: string,
  part: "params" | "result",
  protocol: Protocol = PINNED_PROTOCOL,
): Promise<Validator | undefined> {
  const table = protocol.methods[kind] as Record<string, Entry>;
  if (!Object.hasOwn(table, method)) return undefined;
  const entry = table[method] as Entry;
  const check = await entry[part]?.();
  // No response type was found for the method.
  if (!check && part === "result") return () => VALID;
  const optional = !check || (part === "params" && entry.paramsOptional);
  return (value) => {
    if (optional && (value === undefined || value === null)) return VALID;
    if (!check) return [issue("wrong-type", "", `must be left out: ${method} takes no ${part}`)];
    return check(value) ? VALID : describe(check.errors);
  };
}

function describe(errors: AjvError[]): Issue[] {
  // When no branch of a union fits, the complaints of each branch only mislead.
  const unions = errors.filter((error) => error.keyword === "anyOf");
  const explained = (error: AjvError): boolean =>
    error.keyword !== "anyOf" && unions.some((union) => `${error.instancePath}/`.startsWith(`${union.instancePath}/`));
  return errors.filter((error) => error.keyword !== "if" && !explained(error)).map(toIssue);
}

function toIssue({ instancePath: path, keyword, params }: AjvError): Issue {
  switch (keyword) {
    case "additionalProperties":
      return issue("unknown-field", `${path}/${params.additionalProperty}`, "is not a known field");
    case "required":
      return issue("missing-field", `${path}/${params.missingProperty}`, "is required");
    case "enum":
      return issue("unknown-value", path, `must be one of ${(params.allowedValues as unknown[]).join(", ")}`);
    case "discriminator":
      return params.error === "mapping"
        ? issue("unknown-variant", `${path}/${params.tag}`, "is not a known variant")
        : issue("missing-field", `${path}/${params.tag}`, "is required, as a string");
    case "anyOf":
      return issue("unknown-variant", path, "matches none of the known shapes");
    case "type":
      return issue("wrong-type", path, `must be ${[params.type].flat().join(" or ")}`);
    default:
      return issue("wrong-type", path, `must meet ${keyword} ${params.limit}`);
  }
}

function issue(kind: Issue["kind"], path: string, complaint: string): Issue {
  return { kind, path, message: `${path || "the value"} ${complaint}` };
}
