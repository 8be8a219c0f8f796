"""Build the site and its student edition, and look at them."""
