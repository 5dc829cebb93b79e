import type { ParamsOf } from "@codex-harness/protocol";

export interface Notification {
  method: string;
  params: unknown;
}

export const withDetails = (summary: string, details?: string | null): string =>
  details ? `${summary} (${details})` : summary;

/** The text of a notification that `codex exec` reports as an `error` item. */
export function warningIn({ method, params }: Notification): string | undefined {
  switch (method) {
    case "warning":
      return (params as ParamsOf<typeof method>).message;
    case "deprecationNotice": {
      const { summary, details } = params as ParamsOf<typeof method>;
      return withDetails(summary, details);
    }
    case "model/rerouted": {
      const { fromModel, toModel, reason } = params as ParamsOf<typeof method>;
      return `model rerouted: ${fromModel} -> ${toModel} (${reason.charAt(0).toUpperCase()}${reason.slice(1)})`;
    }
    default:
      return undefined;
  }
}
