# shellcheck shell=busybox
# Makes the volume exactly what the backup holds. It may be killed at any point and run again.
#
# The download lies in $RESTORING, under a name that tells how far the swap has come:
#   partial   the old data is whole
#   whole     the old data is being deleted
#   moving    the old data is gone

# Each folder is opened up before `find` enters it.
unlock() { find "$@" -type d ! -perm -700 -user "$(id -u)" -exec chmod u+rwx {} \;; }

remove() {
  [ ! -d "$1" ] || must unlock "$1"
  must rm -rf "$1"
}

finish_swap() {
  local path
  if [ -d "$RESTORING/whole" ]; then
    walk -prune -print0 | while next path; do remove "$path"; done
    must mv "$RESTORING/whole" "$RESTORING/moving"
  fi
  if [ -d "$RESTORING/moving" ]; then
    must find "$RESTORING/moving" -mindepth 1 -maxdepth 1 -exec sh -c 'mv "$@" .' sh {} +
  fi
  remove "$RESTORING"
}

download_beside() {
  must mkdir -p "$RESTORING/partial"
  if ! transfer copy --exclude "$NOT_DATA" "$REMOTE" "$DATA/$RESTORING/partial"; then
    rm -rf "$RESTORING"
    explain
  fi
  require_unchanged
  sync -f . # the new data must be on the disk before the old goes
  must mv "$RESTORING/partial" "$RESTORING/whole"
  finish_swap
}

# Links go first, or rclone would write through them. A damaged file may have kept its size and time.
download_in_place() {
  must walk -type d ! -perm -700 -exec chmod u+rwx {} \;
  must walk -name "*$QUOTE*" -prune -exec rm -rf {} +
  must walk ! -type d \( ! -type f -o -links +1 -o ! -perm -600 -o ! -user "$(id -u)" \) -exec rm -f {} +
  must rclone rmdirs --leave-root --exclude "$NOT_DATA" "$DATA"
  transfer sync --ignore-times --inplace --delete-before --exclude "$NOT_DATA" "$REMOTE" "$DATA" || explain
  must rclone rmdirs --leave-root --exclude "$NOT_DATA" "$DATA"
  must walk -type f ! -perm 644 -exec chmod 644 {} +
  require_unchanged
}

stamp_of_records() { list --format tp --files-only "$REMOTE/$RECORDS/"; }

# A scheduled backup may have begun to overwrite this one.
require_unchanged() {
  local now
  now=$(stamp_of_records)
  [ "$now" != "$STAMP" ] || return 0
  remove "$RESTORING"
  fail 1 "The backup at $PLACE changed while it was read. Try again, or choose an earlier snapshot."
}

# A record may name a file that the backup lacks, as the agent was writing.
apply_records() {
  local path target list
  must xargs -0 -r mkdir -p <"$1/directories"
  while next path && next target; do
    [ -z "$target" ] || [ -e "$path" ] || leniently ln -s -- "$target" "$path"
  done <"$1/symlinks"
  for list in "$1"/modes/*; do
    [ ! -f "$list" ] || leniently xargs -0 -r sh -c "$CHMOD_OURS" "${list##*/}" <"$list"
  done
}

# A folder that the kubelet made is not ours to change.
# shellcheck disable=SC2016
CHMOD_OURS='find "$@" -maxdepth 0 ! -type l -user "$(id -u)" -exec chmod "$0" {} +'

STAMP=$(stamp_of_records)
require_backup
transfer copy "$REMOTE/$RECORDS/" "$SCRATCH/records" || explain
size=$(must rclone size --json --exclude "$NOT_DATA" "$REMOTE")
files=$(echo "$size" | sed -E 's/.*"count":([0-9]+).*/\1/')
needed_kib=$(($(echo "$size" | sed -E 's/.*"bytes":([0-9]+).*/\1/') / 1024))

umask 022
must cd "$DATA"
finish_swap
remove "$RECORDS" # the Go operator restores it like any folder
free_kib=$(($(stat -f -c '%a * %S' .) / 1024))
used_kib=$({ du -sk . 2>/dev/null || true; } | cut -f 1)
# Allow each file a block for its end and one for a folder.
if [ $((needed_kib + files * 8)) -lt "$free_kib" ]; then
  download_beside
elif [ "$needed_kib" -lt $((free_kib + used_kib)) ]; then
  download_in_place
else
  fail 3 "There is no room for the backup at $PLACE: it needs $((needed_kib / 1024 + 1)) MiB," \
    "and the volume holds $(((free_kib + used_kib) / 1024)) MiB. Enlarge the volume."
fi

if [ -n "$STAMP" ]; then
  apply_records "$SCRATCH/records"
elif [ -d .local/bin ]; then
  must find .local/bin -maxdepth 1 -type f -exec chmod +x {} + # the Go operator kept no modes
fi
