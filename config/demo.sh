#!/bin/sh
# Runs the README's quick start and then a plan, in a scratch home. The argument is the folder that holds `atm`.
set -eu
bin=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/project"
cd "$scratch/project"

run() {
    printf '\n$ %s\n' "$1"
    env -i HOME="$scratch/home" ATM_HOME="$scratch/home" PATH="$bin:/usr/bin:/bin" sh -c "$1" </dev/null
}

sed -n '/^## Quick start/,/^## [^Q]/s/^\$ //p' "$checkout/README.md" | while IFS= read -r line; do
    run "$line"
done

cp -R "$checkout/docs" "$checkout"/config/demo/* .
run 'atm tasks add --plan plan.toml --as team-lead'
run 'atm work worker-1 --drain -- ./worker.sh & atm work worker-2 --drain -- ./worker.sh; wait'
run 'atm wait verify --timeout 0s --as team-lead'
run 'atm report'
