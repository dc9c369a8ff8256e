"""Messages and the time in, results out. Nothing here touches a socket, a clock, a file or a log."""
