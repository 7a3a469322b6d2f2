import subprocess
from pathlib import Path

from support.programs import BUILD, ROOT


def compiled(name, folder):
    """The program that the C file of this name makes, linked to this build's library."""
    source, program = Path(__file__).with_name(f"{name}.c"), folder / name
    linking = [f"-L{BUILD}", "-ltriga", f"-Wl,-rpath,{BUILD}"]
    subprocess.run(["cc", f"-I{ROOT / 'include'}", source, "-o", program, *linking], check=True)
    return program
