"""What the host holds: formulas, rules and programs, with their tiers and their columns."""
