"""Typeset an edition of the book as a PDF, with pandoc and Typst."""
