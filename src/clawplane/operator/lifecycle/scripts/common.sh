# shellcheck shell=busybox
# The start of every backup Job's script. A failure leaves one line in $REPORT, and exits 3 if trying again cannot
# help, or else 1.
#
# A backup is a plain tree of the volume's files. What S3 cannot hold is in its folder .clawplane-backup:
#   marker       FORMAT, a space, and "writing", "complete" or "purging"
#   directories  PATH NUL ...
#   symlinks     PATH NUL TARGET NUL ...
#   modes/MODE   PATH NUL ... of all that has this octal mode
set -euo pipefail

FORMAT=1
RECORDS=.clawplane-backup
RESTORING=.clawplane-restore
REMOTE=:s3:$BUCKET/${BACKUP_PATH%/}
PLACE=s3://${REMOTE#:s3:}
# shellcheck disable=SC2034 # for the script that follows
NOT_DATA="/{lost+found,$RECORDS,$RESTORING}/**"
GONE='No such file|Not a directory'
QUOTE=$(printf '\342\200\233') # U+201B is rclone's escape character, and it finds no file with one in its name
SCRATCH=$(mktemp -d)
LOG=$SCRATCH/log

export RCLONE_CONFIG=/dev/null RCLONE_S3_NO_CHECK_BUCKET=true RCLONE_TRANSFERS=8 RCLONE_CHECKERS=16
export RCLONE_SKIP_LINKS=true RCLONE_NO_UNICODE_NORMALIZATION=true
export RCLONE_RETRIES=1 RCLONE_LOW_LEVEL_RETRIES=4 RCLONE_CONTIMEOUT=6s

: >"$REPORT"
trap '[ $? = 0 ] || [ -s "$REPORT" ] || fail 1 "The Job stopped unexpectedly. Read the log of its pod."' EXIT

# fail STATUS WORDS...
fail() {
  local status=$1 line key
  shift
  line=$(printf %s "$*" | tr '\000-\037' '?')
  for key in "${RCLONE_S3_SECRET_ACCESS_KEY:-}" "${RCLONE_S3_ACCESS_KEY_ID:-}"; do
    [ -z "$key" ] || line=${line//"$key"/[key]}
  done
  printf '%s\n' "$line" | tee "$REPORT" >&2
  exit "$status"
}

logged() { grep -qiE "$1" "$LOG"; }

# Fails with the cause of what $LOG holds.
explain() {
  local last
  tail -n 20 "$LOG" >&2
  last=$(tail -n 1 "$LOG" | sed -E 's/^[0-9/]+ [0-9:]+ ([A-Z]+ ?: )?//' | tail -c 300)
  if logged 'no space left|quota exceeded'; then
    fail 3 "There is no room left on the volume or on the node's disk. Enlarge it, then try again."
  elif logged 'InvalidAccessKeyId|SignatureDoesNotMatch|AccessDenied|InvalidToken|StatusCode: 40[13]'; then
    fail 3 "The S3 server refused the credentials for $PLACE." \
      "Correct the keys in the Secret, or let them list, read, write and delete there."
  elif logged 'failed to refresh cached credentials'; then
    fail 1 "The pod got no S3 credentials. Put keys in the Secret, or check the ServiceAccount's workload identity."
  elif logged 'x509:'; then
    fail 3 "The certificate of the S3 endpoint is not trusted. Check S3_ENDPOINT and the server's certificate."
  elif logged 'dial tcp|i/o timeout|timeout awaiting|handshake timeout|connection reset'; then
    fail 1 "The S3 endpoint cannot be reached. Check S3_ENDPOINT, the server and the network policies."
  elif logged 'NoSuchBucket|error listing: directory not found'; then
    fail 3 "The bucket $BUCKET does not exist. Create it, or correct S3_BUCKET."
  elif logged 'permission denied|operation not permitted'; then
    fail 3 "User $(id -u) lacks a permission on the volume ($last). Give the file to that user, or remove it."
  fi
  fail 1 "The work on $PLACE failed ($last). Read the log of the Job's pod."
}

must() { "$@" 2>"$LOG" || explain; }

# Like `must`, for busybox's tools, but a file that is gone is no failure.
leniently() {
  "$@" 2>"$LOG" && return
  logged "$GONE" || explain
  if grep -E ': [A-Z][^:]*$' "$LOG" | grep -vE "$GONE" >/dev/null; then explain; fi
}

# Lists a folder in the bucket with little patience, so that each script learns at once of an outage.
glance() { rclone lsf --low-level-retries 1 --timeout 6s "$@"; }
list() { must glance "$@"; }

# Runs rclone on many files. It would retry each in turn through an outage, so two missed glances end it.
transfer() {
  local worker watcher status=0
  : >"$LOG"
  rclone "$@" 2>>"$LOG" &
  worker=$!
  {
    while sleep 3; do
      glance "$REMOTE/$RECORDS/" 2>/dev/null || { sleep 3 && glance "$REMOTE/$RECORDS/" 2>>"$LOG"; } || break
    done
    kill "$worker"
  } >/dev/null 2>&1 &
  watcher=$!
  wait "$worker" || status=$?
  kill "$watcher" 2>/dev/null || true
  return "$status"
}

# walk EXPRESSION...: `find` over the data in the current folder.
walk() {
  find . -mindepth 1 \( -path ./lost+found -o -path "./$RECORDS" -o -path "./$RESTORING" \) -prune -o "$@"
}

# next VARIABLE: reads up to a NUL.
# shellcheck disable=SC3045 # busybox has -d
next() { IFS= read -r -d '' "$1"; }

# mark BACKUP STATE
mark() {
  echo "$FORMAT $2" >"$SCRATCH/marker"
  must rclone copyto --no-check-dest "$SCRATCH/marker" "$1/$RECORDS/marker"
}

# Fails unless $REMOTE is a whole backup: ours, or the Go operator's, which has no records.
require_backup() {
  local names marker
  names=$(list --files-only "$REMOTE/$RECORDS/")
  if [ -z "$names" ]; then
    list "$REMOTE/" >"$SCRATCH/top"
    grep -qxE 'openclaw\.json|workspace/|state/' "$SCRATCH/top" ||
      fail 3 "There is no backup at $PLACE. Give the folder of one backup, such as backups/TENANT/NAME/periodic/latest."
    return
  fi
  marker=$(must rclone cat "$REMOTE/$RECORDS/marker")
  case $marker in
    "$FORMAT complete") ;;
    "$FORMAT "* | "") fail 3 "The backup at $PLACE is incomplete. Wait if it is being written, or choose another." ;;
    *) fail 3 "The backup at $PLACE has a newer format than $FORMAT. Upgrade the operator." ;;
  esac
}

# Fails on a file that rclone would have to leave out.
require_readable() {
  local path
  walk \( ! -user "$(id -u)" -o ! -perm -400 -o -type d ! -perm -100 -o -name "*$QUOTE*" \) \
    \( -type f -o -type d \) -print0 2>/dev/null >"$SCRATCH/doubtful" || true
  while next path; do
    [ "${path#*"$QUOTE"}" = "$path" ] || fail 3 "rclone cannot copy ${path#./}. Take the $QUOTE out of its name."
    if [ -d "$path" ]; then true <"$path/."; else true <"$path"; fi || [ ! -e "$path" ] ||
      fail 3 "User $(id -u) cannot read ${path#./}, so the backup would lack it. Make it readable, or remove it."
  done <"$SCRATCH/doubtful"
}

# Checks all that can be checked before it spoils what is at $1.
begin_backup() {
  list "$1/$RECORDS/" >/dev/null
  must cd "$DATA"
  require_readable
  mark "$1" writing
}

finish_backup() {
  local records=$SCRATCH/records path mode
  mkdir -p "$records/modes"
  leniently walk -type d -print0 >"$records/directories"
  leniently walk -type l -print0 | while next path; do
    printf '%s\0' "$path"
    readlink -n "$path" || true
    printf '\0'
  done >"$records/symlinks"
  leniently walk \( -type f -o -type d \) -exec stat -c %a {} + | sort -u | while read -r mode; do
    leniently walk \( -type f -o -type d \) -perm "$mode" -print0 >"$records/modes/$mode"
  done
  transfer sync --ignore-times --exclude /marker "$records" "$1/$RECORDS" || explain
  mark "$1" complete
}
