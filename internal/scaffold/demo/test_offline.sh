#!/bin/sh
# Lets git try to connect to this machine, and writes JSON evidence to $1. Outside the sandbox the answer
# is "Connection refused", and this test fails: only the operating system's veto passes.
answer=$(LC_ALL=C git ls-remote git://127.0.0.1:9/nothing 2>&1)
echo "$answer"
case $answer in
*"Operation not permitted"*) echo '{"status": "passed"}' ;;
*) echo '{"status": "failed"}' ;;
esac >"$1"
