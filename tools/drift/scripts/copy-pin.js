// An installed package has no checkout to read the pin from. The README goes along, since it credits the bundle.
import { cpSync } from "node:fs";

cpSync(new URL("../../../schema", import.meta.url), new URL("../dist/pin", import.meta.url), { recursive: true });
