name: qualify
description: Run checks on pinned source with the network cut, write the job summary, and keep the receipt
branding: {icon: check-circle, color: green}

inputs:
  manifest:
    description: The manifest, relative to the workspace
    default: qualify.yaml
  only:
    description: Run only these ids, separated by commas, and what they need
  jobs:
    description: How many checks run at once
  shard:
    description: Run part I/N of the checks
  merge:
    description: Run nothing, and join the shards that other jobs of this workflow kept under the same artifact name
    default: "false"
  sign-key:
    description: The text of an SSH private key without a passphrase, from a secret
  artifact:
    description: The name under which the receipt is kept; a shard adds "-shard-I"
    default: qualify-receipt
  binary:
    description: The path of an installed qualify; by default the runner's Go builds it from this action's source

outputs:
  receipt-dir:
    description: The folder that holds the receipt
    value: ${{ steps.qualify.outputs.receipt-dir }}
  exit-code:
    description: 0 passed, 1 failed, 2 refused, 3 blocked or incomplete
    value: ${{ steps.qualify.outputs.exit-code }}

# Inputs reach the scripts through the environment only, so they stay text.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/install.sh"'

    - if: inputs.merge == 'true'
      uses: actions/download-artifact@v4
      with:
        pattern: ${{ inputs.artifact }}-shard-*
        path: ${{ steps.install.outputs.work }}/shards

    - id: qualify
      shell: bash
      env:
        QUALIFY: ${{ steps.install.outputs.binary }}
        WORK: ${{ steps.install.outputs.work }}
        INPUT_MANIFEST: ${{ inputs.manifest }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_SIGN_KEY: ${{ inputs.sign-key }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run.sh"'

    - if: always() && steps.qualify.outputs.archive != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}${{ steps.qualify.outputs.suffix }}
        path: ${{ steps.qualify.outputs.archive }}
        if-no-files-found: error
        compression-level: 0
        overwrite: true # a job that is run again replaces its receipt
