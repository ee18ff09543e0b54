"""The video containers that are read: FFmpeg's name for each, and its suffixes."""

# Playlists are left out: they would have FFmpeg open other files and addresses.
CONTAINERS = {
    "mov": (".mp4", ".m4v", ".mov", ".3gp", ".3g2"),
    "avi": (".avi",),
    "matroska": (".mkv", ".webm"),
    "mpeg": (".mpg", ".mpeg", ".vob"),
    "mpegts": (".ts", ".mts", ".m2ts", ".m2t"),
    "asf": (".wmv", ".asf"),
    "mpegvideo": (".m2v",),
    "h264": (".h264",),
    "hevc": (".h265", ".hevc"),
}
VIDEO_SUFFIXES = frozenset(suffix for suffixes in CONTAINERS.values() for suffix in suffixes)
