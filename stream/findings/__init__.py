"""What is found out beyond each model's means, and the tables that show a result."""
