"""The Redis server itself: connecting, running one, failover, snapshots and upgrades."""
