"""Tables, pictures and files that show a launch."""
