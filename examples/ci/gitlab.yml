# Copy into .gitlab-ci.yml. Set DRIFTGATE_GIT to where driftgate is hosted, and your agent's key, as CI/CD variables.
# Write evals/install-agent.sh to install your agent, and evals/suite.toml with no [arms].
# GitLab keeps schedules outside this file: add one under Build > Pipeline schedules, such as "17 2 * * *".
# Start it by hand once with the variable ACCEPT set, which gives the suite its history. Do the same to accept a change to the suite.
# A merge request is graded by its base's suite and config.
agent-evaluation:
  image: rust:1.95
  timeout: 3h
  # One run at a time, so that each sees the store of the one before.
  resource_group: agent-evaluation
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "web"
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: [evals/**/*, AGENTS.md, CLAUDE.md, driftgate.toml]
  variables:
    DRIFTGATE_DB: $CI_PROJECT_DIR/.driftgate/store.db
    CARGO_INSTALL_ROOT: $CI_PROJECT_DIR/.driftgate
    GIT_DEPTH: "0"
  cache:
    key: driftgate-$CI_COMMIT_REF_SLUG
    # A merge request can fall back on it only if Settings > CI/CD has no separate caches for protected branches.
    fallback_keys: [driftgate-$CI_DEFAULT_BRANCH]
    paths: [.driftgate/]
    when: always
  before_script:
    - cargo install --locked --git "$DRIFTGATE_GIT" driftgate
    - export PATH="$CARGO_INSTALL_ROOT/bin:$PATH"
    - ./evals/install-agent.sh
  script:
    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ]; then set -- --arm "$CI_COMMIT_SHA"; else set -- --arm nightly; fi
      if [ -n "$ACCEPT" ]; then
        set -- "$@" --accept
      elif [ -n "$CI_MERGE_REQUEST_IID" ]; then
        set -- "$@" --rules-from "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
      fi
      driftgate suite run evals/suite.toml "$@" --repeats 3 --write junit=driftgate.xml --write markdown=driftgate.md
  artifacts:
    when: always
    paths: [driftgate.md]
    reports:
      junit: driftgate.xml
