"""Optimisations. Each asks descriptors what they permit, and none knows a callable's name."""
