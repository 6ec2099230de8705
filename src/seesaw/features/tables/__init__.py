"""Columns that describe an example by the rows that its keys lead to, before its cutoff."""
