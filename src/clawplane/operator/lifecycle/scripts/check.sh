# shellcheck shell=busybox
# Learns, while the agent still runs, whether a restore (EXPECT=backup) or a backup could work.

if [ "${EXPECT:-}" = backup ]; then
  require_backup
else
  list "$REMOTE/" >/dev/null
  echo check >"$SCRATCH/check"
  must rclone copyto --no-check-dest "$SCRATCH/check" "$REMOTE/.clawplane-check"
  must rclone deletefile "$REMOTE/.clawplane-check"
fi
