"""Ahead-of-time builds: assembly, an object file with its C header, or an executable."""
