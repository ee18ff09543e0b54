"""Print how many frames a second FiftyOne makes searchable, without its start-up. `indexing.py` runs this.

Usage: peer_fiftyone.py ENCODER BATCH WORKERS FILE...

It needs fiftyone, torch, torchvision and transformers, best in an environment of their own.
Where FiftyOne brings no MongoDB, link a `mongod` into its `fiftyone/db/bin`.
"""

import atexit
import os
import shutil
import sys
import tempfile
import time


def main(encoder, batch, workers, files):
    import fiftyone
    import fiftyone.brain
    from fiftyone.utils.transformers import convert_transformers_model
    from transformers import AutoModel

    model = convert_transformers_model(AutoModel.from_pretrained(encoder).eval())

    def index(paths):
        dataset = fiftyone.Dataset.from_images(paths)
        options = {"batch_size": batch, "num_workers": workers, "skip_failures": False}
        made = fiftyone.brain.compute_similarity(dataset, model=model, brain_key="similar", **options)
        return made.total_index_size

    index(files[:8])
    start = time.perf_counter()
    print(index(files) / (time.perf_counter() - start), "frames/s")


if __name__ == "__main__":
    # FiftyOne still uses its database while Python exits, and what is registered first runs last.
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(), ignore_errors=True)
    settings = {"DO_NOT_TRACK": "true", "SHOW_PROGRESS_BARS": "false", "DATABASE_DIR": scratch}
    os.environ.update({f"FIFTYONE_{name}": value for name, value in settings.items()})
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
