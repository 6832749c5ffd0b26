# shellcheck shell=busybox
# Backs up a volume whose agent is stopped.

begin_backup "$REMOTE"
transfer sync --exclude "$NOT_DATA" "$DATA" "$REMOTE" || explain
finish_backup "$REMOTE"
