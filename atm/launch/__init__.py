"""Starting and stopping members."""
