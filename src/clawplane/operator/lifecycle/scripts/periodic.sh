# shellcheck shell=busybox
# Backs up a volume while its agent writes, keeps a snapshot for each day, and purges the old ones.
# snapshot.mjs has left copies of the databases in $STAGING/databases, and patterns for them in $STAGING/patterns.

LATEST=$REMOTE/latest
STARTED=$(date +%s)
CHURN='no such file|not a directory|is a directory|directory not found|being updated|corrupted on transfer'
CHURN="$CHURN|BadDigest|InvalidDigest|SHA256Mismatch|IncompleteBody|with Body length|unexpected EOF"

day() { date -u -d "$1" +%F; }

upload_files() {
  local path
  transfer sync --local-no-check-updated --ignore-errors --exclude "$NOT_DATA" --exclude-from "$STAGING/patterns" \
    "$DATA" "$LATEST" && return
  logged 'Failed to sync' || explain # it did not get to the end
  if ! logged "$CHURN" || grep ERROR "$LOG" | grep -viE "$CHURN" >/dev/null; then explain; fi

  # What was rewritten under rclone's hands is sent from a copy, which holds still.
  sed -nE '/ ERROR : /{s|^[^E]*ERROR : |./|; s/: (Failed to|corrupted on) .*//p}' "$LOG" >"$SCRATCH/changed"
  must mkdir -p "$STAGING/changed"
  while IFS= read -r path; do
    [ -f "$path" ] || continue
    must mkdir -p "$STAGING/changed/${path%/*}"
    leniently cp -P "$path" "$STAGING/changed/$path"
  done <"$SCRATCH/changed"
  transfer copy "$STAGING/changed" "$LATEST" || explain
}

# The patterns also match each database's -wal, -shm and -journal, so this deletes those of an earlier backup.
upload_databases() {
  [ -s "$STAGING/patterns" ] || return 0
  transfer sync --include-from "$STAGING/patterns" "$STAGING/databases" "$LATEST" || explain
}

copy_latest() {
  mark "$1" writing
  transfer sync --exclude "/$RECORDS/marker" "$LATEST" "$1" || explain
  mark "$1" complete
}

# The marker goes last, or what a kill leaves would pass for a backup of the Go operator.
purge() {
  mark "$1" purging
  transfer delete --exclude "/$RECORDS/marker" "$1" || explain
  must rclone purge "$1"
}

[ -f "$STAGING/patterns" ] || fail 3 "The databases were not copied first. Let the operator make this Job."
oldest=$(day "@$((STARTED - RETENTION_DAYS * 86400))")

begin_backup "$LATEST"
upload_files
upload_databases
finish_backup "$LATEST"
copy_latest "$REMOTE/snapshots/$(day "@$STARTED")"

list --dirs-only --dir-slash=false "$REMOTE/snapshots/" >"$SCRATCH/snapshots"
while IFS= read -r name; do
  if [ "$(day "$name" 2>/dev/null)" = "$name" ] && [ "${name//-/}" -lt "${oldest//-/}" ]; then
    purge "$REMOTE/snapshots/$name"
  fi
done <"$SCRATCH/snapshots"
