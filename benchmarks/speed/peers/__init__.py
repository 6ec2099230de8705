"""The other tools. Each module is a script that imports nothing of Seesaw's."""

import subprocess
import sys
from pathlib import Path

_HOME = Path(__file__).parents[3] / ".peers"
# Those whose dependencies clash with Seesaw's, or are of no use to it.
_REQUIREMENTS = {
    "gensim": ["gensim==4.4.0"],
    "pecanpy": ["pecanpy==2.0.9", "numpy<2"],
    "implicit": ["implicit==0.7.3"],
    "pykeen": ["pykeen==1.11.1"],
    "featuretools": ["featuretools==1.31.0", "pandas<3", "setuptools<80"],
    "igraph": ["igraph==1.0.0", "numpy"],
    "pygod": ["pygod==1.1.0", "torch-geometric", "torch", "pandas", "pyarrow", "scikit-learn"],
    "grape": ["ensmallen==0.8.100"],
}


def command_of(peer: str) -> list[Path | str]:
    """What runs the peer's script. The first use installs its environment."""
    script = Path(__file__).with_name(f"run_{peer}.py")
    if peer not in _REQUIREMENTS:
        return [sys.executable, script]
    python, receipt = _HOME / peer / "bin" / "python", _HOME / peer / "requirements.txt"
    wanted = "\n".join(_REQUIREMENTS[peer])
    if not receipt.exists() or receipt.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", _HOME / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *_REQUIREMENTS[peer]], check=True)
        receipt.write_text(wanted)
    return [python, script]
