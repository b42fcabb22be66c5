"""The three ways to run a module, and the description of an entry point that two of them share."""
