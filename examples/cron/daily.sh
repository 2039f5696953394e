#!/bin/sh
# Runs each date that is not yet published, up to yesterday or the date given. Then tests, and backs up.
# Start it in the project's folder. Exit status: 0 done, 1 a step failed, 75 the job before is still going.
set -eu
umask 077
set -a
. ./daily.env
set +a
last=$(date -u +%F -d "${1:-yesterday}")
mkdir -p logs

exec 9>logs/daily.lock
if ! flock --nonblock 9; then
    echo "The daily job in $PWD is still going, so this one did nothing." >&2
    exit 75
fi

catch_up() {
    status=$(fcg status) || return
    published=$(echo "$status" | sed -n 's/^published: //p')
    if [ "$published" = none ]; then
        fcg run "$last"
    elif [ "$published" \< "$last" ]; then
        fcg run "$(date -u +%F -d "$published + 1 day")" --to "$last"
    fi
}

log=logs/daily-$(date -u +%Y%m%dT%H%M%SZ).log
failed=
{
    if catch_up; then
        dbt test --quiet --no-use-colors || failed=" test"
    else
        failed=" run"
    fi
    # Also after a failure: people have made decisions since the last backup.
    fcg backup "$BACKUPS" --keep "$BACKUPS_KEPT" || failed="$failed backup"
} >"$log" 2>&1

if [ -n "$failed" ]; then
    echo "$last failed:$failed" | tee logs/daily.status >&2
    cat "$log" >&2
    exit 1
fi
echo "$last done" >logs/daily.status
