#!/bin/sh
# Builds afresh, as Cargo trusts target/ by time stamps. Stable Cargo writes no JUnit, so awk does.
{ cargo test --offline --workspace --no-fail-fast --color=never --target-dir "$HOME/target"; echo $? >"$HOME/status"; } |
  REPORT=$1 awk '
    BEGIN { report = ENVIRON["REPORT"]; print "<testsuite>" >report }
    { print }
    /^test .* \.\.\. (ok|FAILED|ignored(, .*)?)$/ {
      result = / \.\.\. ignored/ ? "<skipped/>" : /FAILED$/ ? "<failure/>" : ""
      sub(/^test /, ""); sub(/ \.\.\. .*/, ""); gsub(/&/, "\\&amp;"); gsub(/</, "\\&lt;"); gsub(/"/, "\\&quot;")
      print "<testcase name=\"" $0 "\">" result "</testcase>" >report
    }
    END { print "</testsuite>" >report }' && exit "$(cat "$HOME/status")"
