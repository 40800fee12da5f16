# Copy to .github/workflows/agent.yml, and replace OWNER with where driftgate is hosted.
# It names its own arms, so evals/suite.toml must have no [arms].
# Start it by hand once, so that pull requests have a nightly run to be compared with.
name: Agent evaluation

on:
  schedule:
    - cron: "17 2 * * *"
  pull_request:
    paths: ["evals/**", "AGENTS.md", "CLAUDE.md"]
  workflow_dispatch:

permissions:
  contents: read

# One run at a time on a branch, so that each sees the store of the one before.
concurrency: agent-evaluation-${{ github.ref }}

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - run: npm install --global @anthropic-ai/claude-code

      # A pull request starts from the default branch's cached store, and cannot change that one.
      - uses: OWNER/driftgate/action@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          args: suite run evals/suite.toml --repeats 3 --arm ${{ github.event_name == 'pull_request' && github.sha || 'nightly' }}

      - if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        uses: OWNER/driftgate/action@main
        with:
          args: compare nightly ${{ github.sha }} --since 7d
          junit: driftgate-compare.xml
          allow-undecided: true

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: driftgate
          path: driftgate*.xml
