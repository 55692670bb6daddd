#!/bin/sh
# Runs the README's quick start and then lands a plan, in a scratch home. The argument is the folder that holds `atm`.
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

printf '[user]\nname = Demo\nemail = demo@example.invalid\n' >"$scratch/home/.gitconfig"
cp "$checkout"/config/demo/* .
echo "# Text tools" >README.md
run 'git init -q -b main && git add . && git commit -qm "Start the library"'
run 'atm teams add-member dev ann && atm teams add-member dev bob && atm teams remove-member dev builder'
run 'atm tasks add --plan plan.toml --as team-lead'
# The first two tasks conflict only if they start together, so landing waits for both workers.
run 'for name in ann bob; do atm work $name --land --drain -- ./worker.sh >../$name.log 2>&1 & done
until grep -qs waits ../ann.log && grep -qs waits ../bob.log; do sleep 0.1; done
atm land --into tools --check ./check.sh --drain; wait'
run 'git log --format="%h %s" tools'
run 'atm report'
