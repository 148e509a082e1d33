"""From a query to a table: the `Model` that users call, and the `Recommender` behind it."""
