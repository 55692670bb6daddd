"""Mail between machines, through NATS."""
