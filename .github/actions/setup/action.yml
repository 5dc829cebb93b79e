name: Set up
description: Installs Node and actionlint, and lets Codex's sandbox run

inputs:
  node:
    description: The Node version
    default: "24"

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v5
      with:
        node-version: ${{ inputs.node }}
        cache: npm
    # Ubuntu keeps unprivileged programs from making the user namespaces that the sandbox needs.
    - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
    - run: |
        go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.9
        echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      shell: bash
