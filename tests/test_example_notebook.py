import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

NOTEBOOK = Path(__file__).parents[1] / "examples" / "quickstart.ipynb"
# In a process of its own, since the browser tests leave an event loop running in this one. The kernel
# listens on socket files: a free port could be taken by another test's server before the kernel binds it.
RUN = """
import sys, nbclient, nbformat
from traitlets.config import Config

notebook = nbformat.read(sys.argv[1], 4)
config = Config({"KernelManager": {"transport": "ipc", "ip": sys.argv[2]}})
nbclient.NotebookClient(notebook, config=config, timeout=500, startup_timeout=200).execute()
nbformat.write(notebook, "executed.ipynb")
"""


def test_the_notebook_is_stored_without_outputs():
    cells = [cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    assert cells and not any(cell.outputs or cell.execution_count for cell in cells)


def test_the_notebook_runs_and_shows_pictures_and_tables(model_folder, tmp_path):
    """Training `model_folder` has put the exported encoders into the cache."""
    folders = dict.fromkeys(("TMPDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"), str(tmp_path))
    with tempfile.TemporaryDirectory() as short:  # A socket's path is limited to about 100 bytes.
        command = [sys.executable, "-c", RUN, NOTEBOOK, Path(short, "kernel")]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | folders, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = {
        cell.source.splitlines()[-1]: output.data.get("text/html", "")
        for cell in nbformat.read(tmp_path / "executed.ipynb", 4).cells
        for output in cell.get("outputs", ())
        if output.output_type == "execute_result"
    }
    assert shown["predictions"].count("<img") == 3 and "flagged as too-dark" in shown["predictions"]
    assert shown["library.similar(image, k=4)"].count("<img") == 4
    assert "<img" in shown["hits"]
    assert ">classification</td>" in shown["scores"] and "Synthetic frames" in shown["scores"]
