# Copy to .github/workflows/agent.yml, and replace OWNER with where driftgate is hosted.
# It names its own arms, so evals/suite.toml must have no [arms].
# Start it by hand once with `accept`, which gives the suite its history.
# A pull request is graded by its base's suite and config. To accept a change to those, label it `accept-suite`,
# and after the merge start the workflow by hand with `accept` again.
name: Agent evaluation

on:
  schedule:
    - cron: "17 2 * * *"
  pull_request:
    types: [opened, synchronize, reopened, labeled]
    paths: ["evals/**", "AGENTS.md", "CLAUDE.md", "driftgate.toml"]
  workflow_dispatch:
    inputs:
      accept:
        description: Take this run as the new normal
        type: boolean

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
      # Its label counts only as it is put on, so a later push has to be accepted again.
      - uses: OWNER/driftgate/action@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          args: suite run evals/suite.toml --repeats 3 --arm ${{ github.event_name == 'pull_request' && github.sha || 'nightly' }}
          accept: ${{ inputs.accept || github.event.label.name == 'accept-suite' }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: driftgate
          path: driftgate.xml
