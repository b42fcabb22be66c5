"""What crosses between the host and compiled code: one description of it, and one converter."""
