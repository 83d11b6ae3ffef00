#!/bin/sh
# The main job: archive a queue to blobs and restore it; then archive it to a file and store that.
# Usage: demo.sh PATH-TO-AZCONN, with AZURE_STORAGE_CONNECTION_STRING set.
set -eu
PATH="$(cd "$(dirname "$1")" && pwd):$PATH"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

seq 1000 | sed 's/.*/{"order":&}/' > orders.txt
show azconn queue create orders
show azconn queue put orders --lines orders.txt
show azconn queue peek orders --max 3 --format table
show azconn container create backups
show azconn queue drain orders --to-blobs backups/orders --gzip
show azconn blob list backups/orders/ --format table
show azconn queue stat orders --format table
show azconn queue restore orders --from-blobs backups/orders

show azconn queue drain orders --out archive.jsonl
show head -n 1 archive.jsonl
show azconn blob put backups/archive.jsonl archive.jsonl
show azconn blob get backups/archive.jsonl copy.jsonl
show cmp archive.jsonl copy.jsonl
printf '\n%d messages were archived, and the stored archive reads back the same.\n' "$(wc -l < copy.jsonl)"
