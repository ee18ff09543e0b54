"""Compare the `fast` recipe's int8 encoder with the same one in torch's fp32.

It gives their features' cosines, and the accuracy of each in grouped cross-validation.

python benchmarks/quantisation.py DATA
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

import entrep
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds
from entrep.fitting.folds import validation_mask
from entrep.fitting.logistic import LogisticRegression
from entrep.imaging.decode import read_frame
from entrep.model.heads.linear import l2_normalize
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.export.quantise import run_module
from entrep.training.features import EncoderStack
from entrep.training.nn.backbones import load_backbone
from entrep.training.pretrained import locate
from entrep.training.recipe import load_recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    arguments = parser.parse_args()
    found, source = scan_dataset(entrep.read_dataset(arguments.data)), locate(arguments.encoder)
    member = load_recipe("fast").members[0]
    records, backbone = found.data.records, load_backbone(source, member)

    graph = frozen_image_graph(source, member)
    int8 = EncoderStack([graph]).features(found)
    fp32 = run_module(backbone.for_export(), [graph.info.preprocess(read_frame(r.path)) for r in records])
    cosines = (l2_normalize(int8) * l2_normalize(fp32)).sum(axis=1)
    print(f"{len(records)} frames: mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}")
    if source.settings().get("model_type") == "dinov2":
        ours, theirs = (l2_normalize(features[:, : graph.info.deep_blocks[0]]) for features in (int8, fp32))
        print(f"the last class token alone: mean cosine {(ours * theirs).sum(axis=1).mean():.4f}")

    classes, regions = np.unique([record.region for record in records], return_inverse=True)
    for name, features in (("fp32", fp32), ("int8", int8)):
        accuracies = []
        for fold_of in (folds(records, found.groups, 5, seed) for seed in range(5)):
            with threadpool_limits(1):
                regression = LogisticRegression(features[None], regions[None], len(classes))
                _, [logits] = regression.choose_l2(fold_of, validation_mask(regions, fold_of))
            accuracies.append(100 * (logits.argmax(axis=1) == regions).mean())
        print(f"{name}: accuracy {np.mean(accuracies):.1f}, by seed {np.round(accuracies, 1)}")


if __name__ == "__main__":
    main()
