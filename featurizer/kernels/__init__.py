"""What all byte-level code stands on: compilation, flat buffers and hashing."""
