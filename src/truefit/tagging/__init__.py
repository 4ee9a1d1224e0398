"""Tagging sequences: features, tag schemes, training, decoding, scores and CoNLL files."""
