"""Small tools that know nothing of compilers: graphs, locks, caches and deadlines."""
