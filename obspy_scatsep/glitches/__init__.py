"""Finding, listing and removing glitches."""
