"""Keeping people out of what is shared: finding their names, pseudonyms, withdrawals and git."""
