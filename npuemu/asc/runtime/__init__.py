"""The host side of pyasc: choosing a platform."""
