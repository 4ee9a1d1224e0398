"""Models of whole tables: training, prediction, and the saved file."""
