"""What is kept under FCG_WAREHOUSE, and how it is encrypted."""
