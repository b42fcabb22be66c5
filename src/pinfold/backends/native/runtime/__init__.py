"""What generated code needs while it runs: its memory, its limits, and the operating system."""
