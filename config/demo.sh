#!/bin/sh
# Runs the README's quick start in a scratch home. The argument is the folder that holds `atm`.
set -eu
readme="$(cd "$(dirname "$0")/.." && pwd)/README.md"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/project"
cd "$scratch/project"

sed -n '/^## Quick start/,/^## [^Q]/p' "$readme" | grep '^atm ' | while IFS= read -r line; do
    printf '\n$ %s\n' "$line"
    env -i HOME="$scratch/home" ATM_HOME="$scratch/home" PATH="$1:/usr/bin:/bin" sh -c "$line" </dev/null
done
