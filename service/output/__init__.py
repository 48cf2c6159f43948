"""Requests and findings as text for terminals, spreadsheets and other programs."""
