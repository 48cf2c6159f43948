"""Learning a site model from samples of traffic, in which clients count and requests do not."""
