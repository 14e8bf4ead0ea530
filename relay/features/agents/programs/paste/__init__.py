"""Any terminal program, by pasting into its tmux pane."""
