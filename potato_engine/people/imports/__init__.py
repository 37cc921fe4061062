"""Reading people's labels from sheets and from other tools' files."""
