"""Writing blind sheets."""
