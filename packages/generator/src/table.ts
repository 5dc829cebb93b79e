import type { Method, MethodKind } from "@codex-harness/drift/schema";
import { typeName } from "./types.js";

const TABLES = {
  clientRequest: "ClientRequests",
  serverRequest: "ServerRequests",
  notification: "Notifications",
} satisfies Partial<Record<MethodKind, string>>;

function byKind(methods: Method[]): { kind: string; table: string; own: Method[] }[] {
  return Object.entries(TABLES).map(([kind, table]) => ({
    kind,
    table,
    own: methods.filter((method) => method.kind === kind),
  }));
}

/** The method table as types: method name to params and result. */
export function renderTableTypes(methods: Method[]): string {
  const line = ({ kind, name, description, params, paramsRequired, result }: Method): string => {
    const doc = description ? `  /** ${description.replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */\n` : "";
    const given = params ? `Schema.${typeName(params)}${paramsRequired ? "" : " | undefined"}` : "undefined";
    const reply = kind === "notification" ? "" : `; result: ${result ? `Schema.${typeName(result)}` : "unknown"}`;
    return `${doc}  ${JSON.stringify(name)}: { params: ${given}${reply} };\n`;
  };
  const kinds = byKind(methods);
  // Deno takes an import's name as it stands, and there is no types.js.
  return `import type * as Schema from "./types.d.ts";

export type * from "./types.d.ts";

${kinds.map(({ table, own }) => `export type ${table} = {\n${own.map(line).join("")}};\n\n`).join("")}\
/** The methods of one Codex version, for \`connect({ protocol })\`. */
export declare const protocol: {
  readonly version: string;
  readonly methods: { ${kinds.map(({ kind }) => `${kind}: object`).join("; ")} };
  /** For the compiler only. */
  readonly types?: { ${kinds.map(({ kind, table }) => `${kind}: ${table}`).join("; ")} };
};
`;
}

/** The method table as data: method name to loaders of its validators. */
export function renderTable(version: string, methods: Method[], moduleOf: Map<string, string>): string {
  const loader = (part: string, name: string | undefined): string[] =>
    name ? [`${part}: async () => (await import("./validators/${moduleOf.get(name)}.js")).check${name}`] : [];
  const line = ({ name, params, paramsRequired, result }: Method): string => {
    const fields = [...loader("params", params), ...(paramsRequired ? [] : ["paramsOptional: true"])];
    return `      ${JSON.stringify(name)}: { ${[...fields, ...loader("result", result)].join(", ")} },\n`;
  };
  const tables = byKind(methods).map(({ kind, own }) => `    ${kind}: {\n${own.map(line).join("")}    },\n`);
  return `// @ts-self-types="./index.d.ts"
export const protocol = {
  version: ${JSON.stringify(version)},
  methods: {
${tables.join("")}  },
};
`;
}
