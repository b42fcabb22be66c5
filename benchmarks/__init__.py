"""Measures pinfold beside its peers. Run `python -m benchmarks [SECTION]...` from the repository's root."""
