"""The analyst's page: files that a browser runs as they are, and that call only the public API.

static/js/main.js   signs in, and draws the view that the address names
static/js/queue/    the queue
static/js/views/    the other views, one a file
static/js/lib/      what views share
"""
