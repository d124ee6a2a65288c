"""What each column of an export is for, as its cells and its heading show."""
