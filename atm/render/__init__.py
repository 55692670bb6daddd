"""Text for people and models, shared by the front ends and the client hooks."""
