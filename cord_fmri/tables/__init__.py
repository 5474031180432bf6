"""Reading tables as users save them, and writing ours."""
