"""All that asks or changes a git repository."""
