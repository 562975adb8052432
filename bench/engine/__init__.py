"""Running one trial on one device."""
