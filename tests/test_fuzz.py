import subprocess
import sys
from pathlib import Path


def test_damaged_files_give_a_result_or_a_message():
    script = Path(__file__).with_name("fuzz.py")
    done = subprocess.run([sys.executable, script, "0", "400"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for command in ("fit", "predict", "evaluate"):  # the damage is neither fatal to all nor to none
        assert f"'{command}', 'result'" in done.stdout
        assert f"'{command}', 'message'" in done.stdout
