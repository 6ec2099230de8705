"""Known links, the ways of scoring new ones, and the columns that describe a pair."""
