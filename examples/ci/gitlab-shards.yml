# Add to .gitlab-ci.yml. The image must hold git, qualify and the project's dependencies: checks have no network.
# git would pick up a receipt that is written into the checkout, so each job moves its own there afterwards.
qualify-shard:
  stage: test
  parallel: 3
  dependencies: [] # other jobs' artifacts would be untracked files among the sources
  script:
    - qualify run --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --output-dir "/tmp/qualify-$CI_JOB_ID"
  after_script:
    - mv "/tmp/qualify-$CI_JOB_ID" "qualify-shard-$CI_NODE_INDEX"
  artifacts:
    when: always
    paths: [qualify-shard-*/]

qualify:
  stage: test
  needs: [qualify-shard]
  when: always
  script:
    - qualify merge --output-dir "/tmp/qualify-$CI_JOB_ID" qualify-shard-*
  after_script:
    - mv "/tmp/qualify-$CI_JOB_ID" qualify-receipt
    - qualify report qualify-receipt --format junit > qualify-junit.xml
    - qualify report qualify-receipt --format markdown > qualify-summary.md
  artifacts:
    when: always
    paths: [qualify-receipt/, qualify-summary.md]
    reports:
      junit: qualify-junit.xml
