"""Looks into the object files that the CPU kernels are compiled to."""

import subprocess


def shared_symbols(build, isa, nm="nm"):
    """What an instruction set's object file defines for other files to link to."""
    (built,) = (build / "src/devices/cpu").rglob(f"{isa}.cpp.o")
    listing = subprocess.check_output([nm, "-C", "--defined-only", "--extern-only", built], text=True)
    return {line.split(maxsplit=2)[2] for line in listing.splitlines()} - {"DW.ref.__gxx_personality_v0"}
