"""Where things are kept: Redis, the archive, and backups of both."""
