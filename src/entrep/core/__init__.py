"""Records, label sets, errors, files and progress: what every other package builds on."""
