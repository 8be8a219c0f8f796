"""Tooling for the book: run `make help` for the commands."""
