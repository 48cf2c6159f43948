"""Every recorded request, as Parquet files by day, on a disk or in S3-compatible storage.

parts.py      file names, which say what a file holds and which files it replaces
storage.py    listing and all-or-nothing writes on either kind of storage
parquet.py    the file format
archive.py    appending to a day and reading it
upkeep.py     compaction and retention
search.py     hunting: filters, and a page of their matches
"""

from urlsift.service.storage.archive.archive import Archive

__all__ = ["Archive"]
