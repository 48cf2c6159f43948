"""Results as people and programs read them: tables, exports, HTML and evaluations."""
