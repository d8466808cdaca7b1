"""Kueue's API as Gangline serves it: queues read into the scheduler's terms, and grants mirrored back."""
