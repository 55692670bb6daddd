#!/bin/sh
# Stands in for an agent: it reads its task, and only edits files. What it prints is the task's note.
set -eu
task=$(cat)
told() { printf '%s' "$task" | grep -q "$1"; }
add() {
    printf '%s\n' "$2" >"$1.py"
    printf 'from %s import %s\nassert %s\n' "$1" "$1" "$3" >"test_$1.py"
}

if [ "$ATM_REVIEW" ]; then
    git diff HEAD | grep -q '^+assert' || { echo "It has no test"; exit 1; }
    echo "It has a test"
    exit
fi
if told "Settle the conflict markers"; then
    grep -v '^[<=>]\{7\}' README.md >merged && mv merged README.md
    echo "Kept both lines of the README"
    exit
fi
case $ATM_TASK_ID in
slug)
    add slug 'def slug(text): return "-".join(text.lower().split())' 'slug("A b") == "a-b"'
    echo "- slug" >>README.md
    ;;
wrap)
    add wrap 'from textwrap import fill as wrap' 'wrap("a b", 1) == "a\nb"'
    echo "- wrap" >>README.md
    ;;
title)
    code='def title(text): return text.title()' # the first try is wrong
    if told "The check failed"; then code='def title(text): return text.title().replace(" Of ", " of ")'; fi
    add title "$code" 'title("rules of mail") == "Rules of Mail"'
    ;;
page)
    add page 'from slug import slug
from title import title
from wrap import wrap
def page(name, text): return slug(name) + ".txt", title(name) + "\n" + wrap(text)' 'page("a b", "c") == ("a-b.txt", "A B\nc")'
    ;;
esac
echo "Wrote $ATM_TASK_ID.py and its test"
