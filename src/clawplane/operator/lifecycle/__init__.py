"""What must stop or outlive the pod: backups, restores, updates and deletion."""
