"""What an instructor hands out."""
