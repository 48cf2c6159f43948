"""The site model: how a field compares with what its key group usually holds.

hosts     which of the site's hosts a request is for
groups    the usual statistics and symbols of each key group, and a value's features against them
routines  the kinds and margins that a group excuses
model     the three together, with the weights that turn features into a margin
fitting/  learning each of them
"""
