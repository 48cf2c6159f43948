"""From a URL's bytes to its fields, and from a field to the texts that it may decode to."""
