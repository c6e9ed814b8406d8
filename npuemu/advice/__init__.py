"""What limits a launch, and what to try next."""
