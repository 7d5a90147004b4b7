"""Encoders, word vectors, mention linking, and the links that text implies."""
