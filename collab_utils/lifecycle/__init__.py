"""What happens to a study besides being run: a person withdraws, and the data are published."""
