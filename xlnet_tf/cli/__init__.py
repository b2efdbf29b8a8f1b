"""What every command shares: flags, the process's environment and error reports."""
