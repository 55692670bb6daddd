"""Running another program, and ending it with all that it started."""
