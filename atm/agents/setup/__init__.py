"""Putting atm into a client's settings, taking it out, and checking what is there."""
