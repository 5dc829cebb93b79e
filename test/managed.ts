// A Codex under an administrator's policy. Codex reads that from /etc/codex only, so each gets an /etc of its own.
import { join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { folder } from "./support.js";

/** A `codexPath` that sees these as /etc/codex/managed_config.toml and requirements.toml. */
export async function managedCodex({ config, requirements }) {
  const files = Object.entries({ "managed_config.toml": config, "requirements.toml": requirements });
  const layer = folder(
    Object.fromEntries(files.filter(([, text]) => text).map(([name, text]) => [`codex/${name}`, text])),
  );
  // Mounting takes root. Codex then runs as the real user again, since it names a folder in /tmp after its user id.
  const asUser = `unshare --map-user=${process.getuid()} --map-group=${process.getgid()}`;
  const inside = `mount -t overlay overlay -o lowerdir=${layer}:/etc /etc && exec ${asUser} "$0" "$@"`;
  const codex = `#!/bin/sh\nexec unshare --map-root-user --mount sh -c '${inside}' '${await resolveCodex()}' "$@"\n`;
  return join(folder({ codex }), "codex");
}
