name: Drift

on:
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest-codex:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup
      - run: npm run build
      - name: Compare the newest Codex with the pin
        run: npx codex-harness drift --codex-version latest --live --format markdown >> "$GITHUB_STEP_SUMMARY"
