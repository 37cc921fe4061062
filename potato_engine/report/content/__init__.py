"""What a report says, as blocks."""
