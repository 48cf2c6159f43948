"""From the bytes of a file or a body to blocks of whole lines."""
