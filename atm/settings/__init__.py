"""Typed settings, from the environment, the project and the user."""
