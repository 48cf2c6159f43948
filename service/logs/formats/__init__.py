"""The kinds of input, each of which applies matchers to its lines, and how one is recognised."""

from urlsift.service.logs.formats.base import Format, Reading

__all__ = ["Format", "Reading"]
