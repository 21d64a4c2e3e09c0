#!/bin/sh
# Prints how many primes there are up to $1.
count=0
n=2
while [ "$n" -le "$1" ]; do
  divisor=2
  while [ $((divisor * divisor <= n && n % divisor != 0)) = 1 ]; do
    divisor=$((divisor + 1))
  done
  count=$((count + (divisor * divisor > n)))
  n=$((n + 1))
done
echo "$count"
