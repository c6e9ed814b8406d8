"""What an instruction is: its pipe, the bytes it reads and writes, and its effect in NumPy."""
