import { expect, test, vi } from "vitest";
import { requireOutsideSharedTemp } from "./seatbelt.js";

// No folder of macOS exists here.
vi.mock("./files.js", async (original) => ({ ...(await original()), entryAt: (path) => !path.endsWith("missing") }));

test("only what exists in the temporary folders that Seatbelt leaves open is refused", () => {
  const safe = ["/Users/ada/project", "/private/var/folders/a/T/work", "/private/tmpfiles", "/private/tmp/missing"];
  expect(() => requireOutsideSharedTemp(safe)).not.toThrow();
  for (const path of ["/private/tmp/work", "/private/var/tmp/store"])
    expect(() => requireOutsideSharedTemp([...safe, path])).toThrow(`${path} cannot be protected`);
});
