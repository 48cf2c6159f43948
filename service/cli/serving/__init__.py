"""Running the service: its processes, their supervisor and their logs."""
