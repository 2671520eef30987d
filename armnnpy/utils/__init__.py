"""Plumbing that knows nothing of networks: files, text, progress bars and forks."""
