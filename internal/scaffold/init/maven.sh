#!/bin/sh
# Old classes and reports must not count. They go only from the check's throwaway copy of the tree.
find . -name src -prune -o -name target -type d -prune -exec rm -rf {} + || exit
mvn --offline --batch-mode --fail-at-end test
status=$?
# Surefire writes a report for each class; joined, they are read as one.
find . -path '*/target/surefire-reports/TEST-*.xml' -exec cat {} + >"$1" && exit $status
