"""Mail inside a running agent: set-up, identity, hooks, waking and idle notices."""
