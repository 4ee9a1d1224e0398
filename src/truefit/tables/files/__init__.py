"""Reading and writing files. Cells of text stay text here; `values` gives them types."""
