"""The methods that predict only links."""
