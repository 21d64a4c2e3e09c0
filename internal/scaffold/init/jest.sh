#!/bin/sh
# Jest writes no JUnit of its own, so its JSON report is converted.
jest --ci --json --outputFile="$HOME/jest.json"
status=$?
node - "$HOME/jest.json" >"$1" <<'JS' && exit $status
const fs = require("fs");
const xml = (text) => text.replace(/[&<"]/g, (c) => "&#" + c.charCodeAt(0) + ";");
console.log("<testsuites>");
for (const file of require(process.argv[2]).testResults) {
  console.log('<testsuite name="' + xml(file.name) + '">');
  for (const test of file.assertionResults) {
    const failure = "<failure>" + xml(test.failureMessages.join("\n")) + "</failure>";
    const result = { passed: "", failed: failure }[test.status] ?? "<skipped/>";
    console.log('<testcase name="' + xml(test.fullName) + '">' + result + "</testcase>");
  }
  if (file.status === "failed" && file.assertionResults.every((test) => test.status !== "failed"))
    console.log("<error>" + xml(file.message) + "</error>");
  // Jest lists the tests that an .only leaves out as if they had been skipped on purpose.
  const only = /(^|[;{])\s*((it|test|describe)(\.concurrent)?\.only|fit|fdescribe)(\.each|\(\s*["'`])/m;
  if (file.assertionResults.some((test) => test.status === "pending") && only.test(fs.readFileSync(file.name)))
    console.log("<error>an .only kept the other tests of this file from running</error>");
  console.log("</testsuite>");
}
console.log("</testsuites>");
JS
