#!/usr/bin/env node
// This folder serves an install from git, where the packages are bundled inside the root package.
import "@codex-harness/cli/bin/codex-harness.js";
