"""What the commands are made of: option syntax, array files, and text for the terminal."""
