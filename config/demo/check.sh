#!/bin/sh
for test in test_*.py; do
    [ ! -e "$test" ] || python3 -B "$test" || exit
done
