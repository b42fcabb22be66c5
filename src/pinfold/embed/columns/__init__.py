"""Formulas over tables. Importing this package imports NumPy."""
