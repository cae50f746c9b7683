import signal
import subprocess
from pathlib import Path

import pytest

from tests.helpers.commands import COMMAND
from tests.helpers.support import write


@pytest.mark.slow
def test_watch_redraws_survives_errors_and_keeps_the_users_settings(folder):
    setting = "import os\nos.environ['JAX_ENABLE_X64'] = '1'\n"
    model = "import helper\ndef f(x):\n    return helper.g(x.astype(float))\n"
    write("model.py", model, header=setting)
    write("helper.py", "g = (\n")
    command = [*COMMAND, "export", "model:f", "-s", "f32", "-o", "g.graph", "--watch"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def after(words):
            assert any(words in line for line in process.stderr)
            return Path("g.graph").read_text() if Path("g.graph").exists() else ""

        try:
            assert after("SyntaxError") == ""
            write("helper.py", "g = jnp.sin\n")
            assert "sin(convert_element_type) -> f64[]" in after("Wrote")
            write("helper.py", "g = jnp.cos +\n")
            assert "sin" in after("SyntaxError")
            write("helper.py", "g = jnp.cos\n")
            assert "cos(convert_element_type) -> f64[]" in after("Wrote")
            write("model.py", model, header="")
            assert "f64" not in after("Wrote")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
