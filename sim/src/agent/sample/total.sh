#!/bin/sh
# Prints what an order costs. Each argument is PRICExCOUNT, such as 12x3.
total=0
for item in "$@"; do
    price=${item%x*}
    count=${item#*x}
    total=$((total + price + count))
done
echo "$total"
