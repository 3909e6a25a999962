"""What every method stands on: a session to ask through, and the evidence to analyse."""
