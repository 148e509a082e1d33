"""The task "next": predicting each later check-in from the time and the person's earlier ones."""
