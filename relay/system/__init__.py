"""What any program needs of its machine: other programs, HTTP, threads, logs and health."""
