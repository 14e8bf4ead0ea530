"""The tables of the TOML file, one module for each part of relay."""
