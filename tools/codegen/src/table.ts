import type { Method, MethodKind } from "@codex-harness/drift/schema";
import { typeName } from "./types.js";

const INTERFACES = {
  clientRequest: "ClientRequests",
  serverRequest: "ServerRequests",
  notification: "Notifications",
} satisfies Partial<Record<MethodKind, string>>;

function eachKind(methods: Method[], render: (kind: string, type: string, methods: Method[]) => string): string {
  return Object.entries(INTERFACES)
    .map(([kind, type]) =>
      render(
        kind,
        type,
        methods.filter((method) => method.kind === kind),
      ),
    )
    .join("");
}

/** The method table as types: method name to params and result. */
export function renderTableTypes(methods: Method[]): string {
  const line = ({ name, description, params, paramsRequired, result }: Method): string => {
    const doc = description ? `  /** ${description.replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */\n` : "";
    const given = params ? `Schema.${typeName(params)}${paramsRequired ? "" : " | undefined"}` : "undefined";
    return `${doc}  ${JSON.stringify(name)}: { params: ${given}${result ? `; result: Schema.${typeName(result)}` : ""} };\n`;
  };
  return `import type * as Schema from "./types.js";

${eachKind(methods, (_, type, own) => `export interface ${type} {\n${own.map(line).join("")}}\n\n`)}\
/** The Codex version that the types and validators were generated from. */
export declare const PINNED_VERSION: string;
export declare const METHOD_NAMES: Record<${Object.keys(INTERFACES)
    .map((kind) => `"${kind}"`)
    .join(" | ")}, readonly string[]>;
`;
}

/** What every program loads at its start: the version, and the names of the methods. */
export function renderNames(methods: Method[], version: string): string {
  const list = (own: Method[]): string => own.map(({ name }) => `    ${JSON.stringify(name)},\n`).join("");
  return `export const PINNED_VERSION = ${JSON.stringify(version)};

export const METHOD_NAMES = {
${eachKind(methods, (kind, _, own) => `  ${kind}: [\n${list(own)}  ],\n`)}};
`;
}

/** The method table as data: method name to loaders of its validators. */
export function renderLoaders(methods: Method[], moduleOf: Map<string, string>): string {
  const loader = (part: string, name: string | undefined): string[] =>
    name ? [`${part}: async () => (await import("./validators/${moduleOf.get(name)}.js")).check${name}`] : [];
  const line = ({ name, params, paramsRequired, result }: Method): string => {
    const fields = [...loader("params", params), ...(paramsRequired ? [] : ["paramsOptional: true"])];
    return `    ${JSON.stringify(name)}: { ${[...fields, ...loader("result", result)].join(", ")} },\n`;
  };
  return `export const loaders = {
${eachKind(methods, (kind, _, own) => `  ${kind}: {\n${own.map(line).join("")}  },\n`)}};
`;
}
