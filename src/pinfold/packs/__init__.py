"""The built-in types and callables. Each callable is declared once, with its evaluator and its targets."""
