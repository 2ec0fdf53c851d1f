#!/bin/sh
# Prints one line for each case: the verdict, the order, the right total and the actual one.
status=0
check() {
    expected=$1
    shift
    actual=$(. ./total.sh)
    if [ "$actual" = "$expected" ]; then verdict=ok; else verdict=FAIL status=1; fi
    echo "$verdict | $* | $expected | $actual"
}
check 4 2x2
check 36 12x3
check 52 12x3 8x2
exit "$status"
