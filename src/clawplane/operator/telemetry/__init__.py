"""What the operator tells about itself: probes, and metrics to scrape or push."""
