"""What can be asked about this machine's set-up."""
