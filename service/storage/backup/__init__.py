"""A copy of an installation at one instant: what is in Redis, and the archive up to that point.

folder.py    the backup's files and their manifest
create.py    making or refreshing a backup, also beside a running service
restore.py   putting one back
"""
