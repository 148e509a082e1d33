"""What every model works with: queries, requests, filters, top-k selection and settings."""
