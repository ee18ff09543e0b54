"""Decode frames and prepare them for an encoder."""
