#!/bin/sh
# A post-send hook: add each send and ack to the JSONL file named by the first argument.
printf '%s\n' "$ATM_POST_SEND" >> "${1:?name the journal file}"
