"""What atm does when a client runs one of its hooks."""
