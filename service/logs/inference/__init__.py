"""Working out an unknown log from a sample of it, so that the matchers can read the rest.

    text:         lines -> tokens.py -> columns -> choosing/ -> layouts.py -> a template
    JSON, pairs:  records ------------> columns -> choosing/ -> keys.py ----> a field for each key

`choosing/` goes by what a column is called (`names.py`) and by its values (`looks.py`).
"""
