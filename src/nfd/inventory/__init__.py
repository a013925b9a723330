"""What a fleet is made of, and which nodes differ from their peers."""
