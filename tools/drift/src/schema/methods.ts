import type { Definitions, Schema } from "./normalize.js";

export const UNIONS = {
  clientRequest: "ClientRequest",
  serverRequest: "ServerRequest",
  notification: "ServerNotification",
  clientNotification: "ClientNotification",
} as const;

export type MethodKind = keyof typeof UNIONS;

export interface Method {
  kind: MethodKind;
  name: string;
  description?: string;
  /** The whole request or notification: its branch of the union. */
  frame: Schema;
  /** The definition of its params. Absent when it takes none. */
  params?: string;
  paramsRequired: boolean;
  /** The definition of its result. Absent for a notification, and where none could be found. */
  result?: string;
}

/** Lists every method. The schema does not link results to methods, so they are matched by name. */
export function methodsOf(definitions: Definitions, responseNames: Record<string, string>): Method[] {
  return Object.entries(UNIONS).flatMap(([kind, union]) => {
    const branches = definitions[union]?.anyOf;
    if (!branches) throw new Error(`The schema has no ${union} union.`);
    return branches.map((branch): Method => {
      const name = branch.properties?.method?.enum?.[0];
      if (typeof name !== "string") throw new Error(`A branch of ${union} names no method.`);
      const params = definitionOf(branch.properties?.params);
      const candidates = kind.endsWith("Request") ? [responseNames[name], params?.replace(/Params$/, "Response")] : [];
      return {
        kind: kind as MethodKind,
        name,
        description: branch.description,
        frame: branch,
        params,
        paramsRequired: branch.required?.includes("params") ?? false,
        result: candidates.find((candidate) => candidate && candidate !== params && candidate in definitions),
      };
    });
  });
}

function definitionOf(params: Schema | undefined): string | undefined {
  return params?.$ref ?? params?.anyOf?.find((branch) => branch.$ref)?.$ref;
}
