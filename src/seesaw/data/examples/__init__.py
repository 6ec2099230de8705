"""What is predicted. Nodes, edges, pairs and a database's rows differ only in their columns."""
