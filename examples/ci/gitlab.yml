# Add to .gitlab-ci.yml. The image must hold git, qualify and the project's dependencies: checks have no network.
qualify:
  stage: test
  dependencies: [] # other jobs' artifacts would be untracked files among the sources
  script:
    - qualify run --output-dir "/tmp/qualify-$CI_JOB_ID"
  # git would pick up a receipt that is written into the checkout, so it moves there afterwards.
  after_script:
    - mv "/tmp/qualify-$CI_JOB_ID" qualify-receipt
    - qualify report qualify-receipt --format junit > qualify-junit.xml
    - qualify report qualify-receipt --format markdown > qualify-summary.md
  artifacts:
    when: always
    paths: [qualify-receipt/, qualify-summary.md]
    reports:
      junit: qualify-junit.xml
