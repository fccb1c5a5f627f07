"""The command line: one small file for each command. Heavy imports wait until a command runs."""
