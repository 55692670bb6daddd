"""Which client sessions are running, and as which members."""
