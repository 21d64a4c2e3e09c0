#!/bin/sh
targets() { find . \( -path '*/src/main' -o -path '*/src/test' -o -path '*/src/it' \) -prune -o -name target -type d -prune "$@"; }
# Old classes and reports must not count. They go only from the check's throwaway copy of the tree.
targets -exec rm -rf {} + || exit
mvn --offline --batch-mode --fail-at-end test
status=$?
# Surefire writes a report for each class; joined, they are read as one.
targets -print | while read -r target; do cat "$target"/surefire-reports/TEST-*.xml 2>/dev/null; done >"$1"
exit $status
