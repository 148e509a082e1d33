"""What all models share: the query, filters, top-k, fallbacks and the model file."""
