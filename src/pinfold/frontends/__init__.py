"""From text to a module. No front end is trusted: the verifier checks what each one makes."""
