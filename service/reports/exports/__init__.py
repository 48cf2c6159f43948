"""Requests and findings as files for spreadsheets and other programs."""
