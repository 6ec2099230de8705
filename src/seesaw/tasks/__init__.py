"""What is predicted. Each kind of task has one file, and `catalogue` lists them."""
