"""What an instruction costs, and the memory system that all cores share. Times are in core cycles."""
