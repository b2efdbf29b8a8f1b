"""Jobs: data and options in, results out. This is where a task meets the trainer."""
