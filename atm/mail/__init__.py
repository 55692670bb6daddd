"""Mail: send, read, ack, reply, search and post-send hooks."""
