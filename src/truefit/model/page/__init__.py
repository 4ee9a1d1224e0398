"""A table model as HTML: the report, and its views in a notebook."""
