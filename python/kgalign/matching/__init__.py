"""Matchers turn embeddings and evidence into one-to-one links."""
