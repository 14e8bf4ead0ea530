"""Claude Code, driven by a mod."""
