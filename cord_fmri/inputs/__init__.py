"""The user's input: settings, BIDS folders, scan lists and atlases."""
