"""Scored requests on their way from the stream to each day's queue."""
