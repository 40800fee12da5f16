# Copy into .gitlab-ci.yml. Set DRIFTGATE_GIT to where driftgate is hosted, and your agent's key, as CI/CD variables.
# Write evals/install-agent.sh to install your agent, and evals/suite.toml with no [arms].
# GitLab keeps schedules outside this file: add one under Build > Pipeline schedules, such as "17 2 * * *".
agent-evaluation:
  image: rust:1.95
  timeout: 3h
  # One run at a time, so that each sees the store of the one before.
  resource_group: agent-evaluation
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "web"
  variables:
    DRIFTGATE_DB: $CI_PROJECT_DIR/.driftgate/store.db
    CARGO_INSTALL_ROOT: $CI_PROJECT_DIR/.driftgate
  cache:
    key: driftgate-$CI_COMMIT_REF_SLUG
    paths: [.driftgate/]
    when: always
  before_script:
    - cargo install --locked --git "$DRIFTGATE_GIT" driftgate
    - export PATH="$CARGO_INSTALL_ROOT/bin:$PATH"
    - ./evals/install-agent.sh
  script:
    - driftgate suite run evals/suite.toml --arm nightly --repeats 3 --write junit=driftgate.xml --write markdown=driftgate.md
  artifacts:
    when: always
    paths: [driftgate.md]
    reports:
      junit: driftgate.xml
