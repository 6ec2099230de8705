"""The methods. Each method or family has one file, and `catalogue` lists them.

The package's name is singular because a plural would hide the function `seesaw.methods`.
"""
