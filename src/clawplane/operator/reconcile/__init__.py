"""The loop that makes the cluster match each instance."""
