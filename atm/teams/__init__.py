"""Rosters, names, aliases and identity."""
