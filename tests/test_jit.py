"""Compiled code is never older than the code that it calls."""

import subprocess
import sys

HEAD = "from seesaw.kernels.jit import kernel\n"


def test_a_kernel_follows_a_change_in_another_file(tmp_path):
    (folder := tmp_path / "own" / "kernels").mkdir(parents=True)
    caller = "from own.kernels.inner import inner\n@kernel\ndef outer(): return inner()\n"
    (folder / "outer.py").write_text(HEAD + caller)
    for value in (1, 22):
        (folder / "inner.py").write_text(f"{HEAD}@kernel\ndef inner(): return {value}\n")
        program = "from own.kernels.outer import outer; print(outer())"
        assert int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) == value
    assert list(folder.glob("__pycache__/outer*.nbi"))
