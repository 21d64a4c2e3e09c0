#!/bin/sh
# Compares primes.sh with the published counts (OEIS A006880), and writes a JUnit report to $1.
{
  echo '<testsuite name="primes">'
  for known in 10:4 100:25 1000:168 10000:1229; do
    limit=${known%:*} want=${known#*:}
    got=$(sh primes.sh "$limit")
    echo "<testcase name=\"primes up to $limit\">"
    [ "$got" = "$want" ] || echo "<failure message=\"counted $got, not $want\"/>"
    echo '</testcase>'
  done
  echo '</testsuite>'
} >"$1"
