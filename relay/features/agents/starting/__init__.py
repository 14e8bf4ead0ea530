"""Starting and quitting agents."""
