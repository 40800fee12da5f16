name: driftgate
description: Runs driftgate's check, suite or compare with a cached store, annotations and a job summary.

inputs:
  args:
    description: The command, such as `suite run evals/suite.toml --repeats 3`. Quotes group words, and nothing is expanded.
    required: true
  store:
    description: The name of the cached store. Jobs that share a name share a history.
    default: main
  junit:
    description: Where to write JUnit XML, or empty for none.
    default: driftgate.xml
  allow-undecided:
    description: Whether exit code 3, for too little evidence or two arms that cannot be told apart, passes.
    default: "false"
  base:
    description: The commit whose config, tasks and graders are used, or empty for the checkout's own.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  accept:
    description: Whether a person has accepted this change. Its own config and suite are then used, and a suite's run is the new normal.
    default: "false"

outputs:
  exit-code:
    description: driftgate's exit code.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: place
      shell: bash
      env:
        STORE: ${{ inputs.store }}
      run: '"$GITHUB_ACTION_PATH/step.sh" place'

    - uses: actions/cache/restore@v5
      id: binary
      if: steps.place.outputs.is-installed != 'true'
      with:
        path: ${{ runner.temp }}/driftgate/bin
        key: ${{ steps.place.outputs.binary-key }}

    - if: steps.binary.outcome == 'success' && steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/.." --root "$RUNNER_TEMP/driftgate"

    - uses: actions/cache/save@v5
      if: steps.binary.outcome == 'success' && steps.binary.outputs.cache-hit != 'true'
      with:
        path: ${{ runner.temp }}/driftgate/bin
        key: ${{ steps.place.outputs.binary-key }}

    # A second use in one job goes on with the store that the first has left.
    - uses: actions/cache/restore@v5
      if: steps.place.outputs.has-store != 'true'
      with:
        path: ${{ steps.place.outputs.folder }}
        key: ${{ steps.place.outputs.store-key }}
        restore-keys: driftgate-store/${{ inputs.store }}/

    # A step of its own, so that the agent never has the token.
    - if: inputs.base != '' && inputs.accept != 'true'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        TOKEN: ${{ github.token }}
      run: '"$GITHUB_ACTION_PATH/step.sh" fetch'

    - id: run
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        BASE: ${{ inputs.base }}
        ACCEPT: ${{ inputs.accept }}
        JUNIT: ${{ inputs.junit }}
        ALLOW_UNDECIDED: ${{ inputs.allow-undecided }}
      run: '"$GITHUB_ACTION_PATH/step.sh" run'

    # A run that failed is history too, and one that was cancelled can be taken up.
    - uses: actions/cache/save@v5
      if: always() && steps.run.outcome != 'skipped'
      with:
        path: ${{ steps.place.outputs.folder }}
        key: ${{ steps.place.outputs.store-key }}
