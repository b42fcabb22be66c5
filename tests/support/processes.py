"""Child processes, for what would harm or depend on the process that runs the tests."""

import subprocess
import sys
import textwrap


def output_of(script, **options):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
    return done.stdout.strip()


def emulator(target):
    """The words to put before an executable that was built for a target."""
    return [] if target == "host" else [f"qemu-{target.partition('-')[0]}"]
