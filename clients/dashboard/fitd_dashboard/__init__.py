"""A subscriber that serves a daemon's results as a live page and as read-only JSON."""
