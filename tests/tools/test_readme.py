import subprocess
import sys

from sample import ROOT

from tools.pages import myst
from tools.pages.book import read


def test_python_example_runs(tmp_path):
    tokens = myst.walk(read(ROOT / "README.md"))
    examples = [
        token.content for token in tokens if (token.type, token.info) == ("fence", "python")
    ]
    assert examples
    command = [sys.executable, "-W", "error", "-c", "\n".join(examples)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
