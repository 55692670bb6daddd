"""The use cases behind every front end."""
