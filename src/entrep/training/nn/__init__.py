"""The torch side of training: backbones, augmentation, losses and the loop."""
