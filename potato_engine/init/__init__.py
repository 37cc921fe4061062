"""`label init`: guess what a data file holds, and write a first config for the user's goal."""
