"""Starting a turn in an idle client."""
