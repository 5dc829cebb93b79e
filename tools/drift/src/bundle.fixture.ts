// Small schemas in the form that Codex emits.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { folder, ROOT } from "../../../test/support.js";

export const PIN = JSON.parse(readFileSync(join(ROOT, "schema/pin.json"), "utf8"));
/** The installed binary, whatever CODEX_PATH says. */
export const pinnedCodex = () => resolveCodex({ env: { CODEX_PATH: undefined } });

export const string = { type: "string" };
export const boolean = { type: "boolean" };
export const ref = (name) => ({ $ref: `#/definitions/v2/${name}` });
export const values = (...all) => ({ type: "string", enum: all });
export const oneOf = (...branches) => ({ oneOf: branches });
export const nullable = (schema) => ({ anyOf: [schema, { type: "null" }] });
export const list = (items) => ({ type: "array", items });
export const object = (required = {}, optional = {}) => ({
  type: "object",
  properties: { ...required, ...optional },
  required: Object.keys(required),
});
export const variant = (type, required, optional) => object({ type: values(type), ...required }, optional);

const union = (methods) => ({
  oneOf: Object.entries(methods).map(([name, params]) => object({ method: values(name), params: ref(params) })),
});

/** The client sends `Sent` in the params of `go`, and reads `Read` in its result. */
export function bundle(definitions = {}, { requests, serverRequests = {}, notifications = {} } = {}) {
  return {
    definitions: {
      ClientRequest: union({ go: "GoParams", ...requests }),
      ServerRequest: union(serverRequests),
      ServerNotification: union(notifications),
      ClientNotification: union({}),
      v2: {
        GoParams: object({ value: ref("Sent") }),
        GoResponse: object({ value: ref("Read") }),
        Sent: string,
        Read: string,
        ...definitions,
      },
    },
  };
}

export const saved = (content) => join(folder({ "bundle.json": JSON.stringify(content) }), "bundle.json");

/** A program that answers `--version` as Codex does, and runs this shell text when it is asked for its schema. */
export function standIn(body, version = "0.150.0") {
  const script = `#!/bin/sh\n[ "$1" = --version ] && echo "codex-cli ${version}" && exit
OUT="$5/codex_app_server_protocol.schemas.json"\n${body}\n`;
  return join(folder({ codex: script }), "codex");
}
