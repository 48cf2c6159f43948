"""The analyst's page: files that a browser runs as they are, and that call only the public API.

static/js/main.js   signs in, and draws the view that the address names
static/js/shell/    what surrounds every view: signing in, notices, the theme
static/js/queue/    the queue
static/js/triage/   giving verdicts: drafts, the order of saves, conflicts, undo
static/js/rules/    ignore rules
static/js/views/    the other views
static/js/parts/    markup that views share
static/js/lib/      the API, the address, elements, numbers and times
"""
