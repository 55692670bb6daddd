#!/bin/sh
# A worker for plan.toml. What it prints is the task's note, and any status but 0 fails the task.
# An agent would read the task from standard input; this script knows each one by its id.
set -eu
mkdir -p out
case $ATM_TASK_ID in
words)
    for page in docs/*.md; do echo "$(wc -w <"$page") $page"; done >out/words.txt
    awk '{ words += $1 } END { print words " words on " NR " pages" }' out/words.txt
    ;;
links)
    grep -ohE '\]\([a-z-]+\.(md|svg)' docs/*.md | cut -c3- | sort -u >out/links.txt
    echo "$(grep -c . out/links.txt) files are linked to"
    ;;
check)
    while read -r name; do ls "docs/$name" >/dev/null; done <out/links.txt
    echo "Every one of them exists"
    ;;
index)
    sort -rn out/words.txt >out/index.txt
    awk 'NR == 1 { print "The longest page is " $2 }' out/index.txt
    ;;
pack)
    tar -czf out/manual.tgz docs out/index.txt
    echo "out/manual.tgz holds $(tar -tzf out/manual.tgz | grep -vc '/$') files"
    ;;
verify)
    mkdir out/unpacked
    tar -xzf out/manual.tgz -C out/unpacked
    diff -r docs out/unpacked/docs
    echo "The archive matches"
    ;;
*)
    echo "This script cannot do $ATM_TASK_ID"
    exit 1
    ;;
esac
