"""Between the IRs, and from callables to what a back end can run. Nothing here knows a callable's name."""
