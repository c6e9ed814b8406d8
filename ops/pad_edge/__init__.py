"""Edge padding."""
