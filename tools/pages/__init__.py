"""Read, check and run the book's pages, and keep the two halves of each in step."""
