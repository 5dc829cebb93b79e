name: Codex review
description: Reviews a pull request with OpenAI Codex, and annotates what it finds.
inputs:
  api-key:
    description: An OpenAI API key.
    required: true
  base:
    description: What to compare the head with. The checkout needs its history.
    default: ${{ github.event.pull_request.base.sha }}
  head:
    description: The commit to review, whichever one is checked out.
    default: ${{ github.event.pull_request.head.sha }}
  fail-on:
    description: The least urgent priority that fails the job, P0 to P3, or never.
    default: P1
  exclude:
    description: Globs of files to leave out, one on each line.
  instructions:
    description: What else to look for.
  model:
    description: The model. By default, Codex chooses.
  max-tokens:
    description: A limit for the whole review.
  sandbox:
    description: danger-full-access suits only a runner that is isolated already and forbids user namespaces.
    default: read-only
runs:
  using: composite
  steps:
    - name: Install codex-harness and its pinned Codex
      shell: bash
      working-directory: ${{ github.action_path }}
      run: node scripts/build.js
    - name: Allow the sandbox
      if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - name: Review
      shell: bash
      env:
        CODEX_API_KEY: ${{ inputs.api-key }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        FAIL_ON: ${{ inputs.fail-on }}
        EXCLUDE: ${{ inputs.exclude }}
        INSTRUCTIONS: ${{ inputs.instructions }}
        MODEL: ${{ inputs.model }}
        MAX_TOKENS: ${{ inputs.max-tokens }}
        SANDBOX: ${{ inputs.sandbox }}
      run: |
        flags=(--format=github --ephemeral "--base=$BASE" "--fail-on=$FAIL_ON" "--sandbox=$SANDBOX" "--cwd=$PWD")
        while read -r glob; do
          glob=${glob%$'\r'}
          if [ -n "$glob" ]; then flags+=("--exclude=$glob"); fi
        done <<<"$EXCLUDE"
        flags+=(${HEAD:+"--head=$HEAD"})
        flags+=(${INSTRUCTIONS:+"--instructions=$INSTRUCTIONS"} ${MODEL:+"--model=$MODEL"} ${MAX_TOKENS:+"--max-tokens=$MAX_TOKENS"})
        export CODEX_HOME=${CODEX_HOME:-$RUNNER_TEMP/codex-home}
        mkdir -p "$CODEX_HOME"
        # From the action's folder, so that no Codex in the checkout can be found first.
        cd "$GITHUB_ACTION_PATH"
        node packages/cli/bin/codex-harness.js review "${flags[@]}"
