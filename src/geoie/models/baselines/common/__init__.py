"""What several of the rival models have in common."""
