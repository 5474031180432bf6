"""Arrays in, arrays out: nothing here knows of brains or files."""
