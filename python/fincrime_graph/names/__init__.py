"""Knowledge about names, and the comparison of two of them."""
