#!/usr/bin/env bash
# The action's main step: runs or merges, writes the job summary, and packs the receipt. It exits as qualify did.
set -euo pipefail
shopt -s nullglob

refuse() { echo "qualify: $1" >&2; exit 2; }

receipt=$WORK/receipt
case $INPUT_MERGE in
true)
  [ -z "$INPUT_SHARD$INPUT_ONLY$INPUT_JOBS" ] || refuse 'the input "merge" runs no check, so leave out "shard", "only" and "jobs"'
  args=(merge)
  # A single artifact may arrive without a folder of its own.
  for archive in "$WORK"/shards/{,*/}receipt.tar.g[z]; do
    tar -xzf "$archive" -C "${archive%/*}"
    args+=("${archive%.tar.gz}")
  done
  [ ${#args[@]} -gt 1 ] || refuse 'no shard left a receipt; see their jobs, and give them the same input "artifact"'
  ;;
false)
  args=(run "--manifest=$INPUT_MANIFEST" ${INPUT_ONLY:+"--only=$INPUT_ONLY"} ${INPUT_JOBS:+"--jobs=$INPUT_JOBS"} ${INPUT_SHARD:+"--shard=$INPUT_SHARD"})
  ;;
*) refuse 'the input "merge" is neither true nor false' ;;
esac

# Checks can read files, so the key goes through a pipe, which is empty before the first one starts.
key=$INPUT_SIGN_KEY
unset INPUT_SIGN_KEY
code=0
"$QUALIFY" "${args[@]}" "--output-dir=$receipt" ${key:+--sign-key=/dev/stdin} < <(printf '%s\n' "$key") || code=$?
echo "exit-code=$code" >>"$GITHUB_OUTPUT"

if [ -d "$receipt" ]; then
  # An archive, since artifacts refuse some file names and leave out hidden files.
  COPYFILE_DISABLE=1 tar -czf "$receipt.tar.gz" -C "$WORK" receipt
  index=${INPUT_SHARD%%/*}
  printf 'receipt-dir=%s\narchive=%s\nsuffix=%s\n' "$receipt" "$receipt.tar.gz" "${index:+-shard-${index//[^0-9]/}}" >>"$GITHUB_OUTPUT"
fi
if [ ! -d "$receipt" ] || ! "$QUALIFY" report "$receipt" --format markdown >>"$GITHUB_STEP_SUMMARY"; then
  printf '## qualify: no receipt\n\nIt ended with exit code %d. The log of this step says why.\n' "$code" >>"$GITHUB_STEP_SUMMARY"
fi
exit "$code"
